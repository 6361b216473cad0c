import { concat, of, Subject, type Observable } from 'rxjs';
import type { Trigger } from './debounce-per-key.js';

/** Something to evaluate whenever its key is triggered. */
export interface Task<Interest, Result> {
  readonly key: string;
  /** A task that comes again with the same key and revision is the same task. */
  readonly revision?: unknown;
  /** Tasks of one lane are evaluated in turn, and never delay another lane. */
  readonly lane: string;
  /** The sink's key for this task's results. */
  readonly subject?: string;
  run(triggeredAt: number): TaskRun<Interest, Result>;
  /** Called once, when the parent no longer lists the task. */
  retire(): readonly Result[];
}

/**
 * A run that did not conclude may not have got to all that it needs, so it adds to the old interests and children.
 * One that is `pending` is about to get further. One that is `blocked` may stay so for ever, and therefore keeps
 * nothing of an earlier revision.
 */
export type Progress = 'concluded' | 'pending' | 'blocked';

export interface TaskRun<Interest, Result> {
  readonly interests: readonly Interest[];
  readonly progress: Progress;
  readonly children?: readonly Task<Interest, Result>[];
  readonly results?: readonly Result[];
}

interface Node<Interest, Result> {
  task: Task<Interest, Result>;
  /** Whether it may still have interests or children of an earlier revision. */
  inherits?: boolean;
  children?: ReadonlySet<string>;
}

type Follow<Interest> = (key: string, interests: readonly Interest[], keep?: boolean) => void;

/** The per-key runner. One task finds the gates, each gate's task its targets, and each target's task a verdict. */
export class TaskTree<Interest, Result> {
  readonly #nodes = new Map<string, Node<Interest, Result>>();
  /** The lane of each task that has not run in its current revision. */
  readonly #unevaluated = new Map<string, string>();
  readonly #added = new Subject<string>();
  readonly #follow: Follow<Interest>;

  /** The keys of tasks that are new or revised. */
  readonly added$: Observable<string>;

  constructor(root: Task<Interest, Result>, follow: Follow<Interest>) {
    this.#nodes.set(root.key, { task: root });
    this.#unevaluated.set(root.key, root.lane);
    this.#follow = follow;
    this.added$ = concat(of(root.key), this.#added);
  }

  keys(): string[] {
    return [...this.#nodes.keys()];
  }

  get(key: string): Task<Interest, Result> | undefined {
    return this.#nodes.get(key)?.task;
  }

  /** Whether every task has run in its current revision, or every task of one lane. */
  isEvaluated(lane?: string): boolean {
    return lane === undefined
      ? this.#unevaluated.size === 0
      : ![...this.#unevaluated.values()].includes(lane);
  }

  run({ key, at }: Trigger): readonly Result[] {
    const node = this.#nodes.get(key);
    if (node === undefined) return [];
    this.#unevaluated.delete(key);
    const { interests, progress, children = [], results = [] } = node.task.run(at);
    const keep = progress === 'pending' || (progress === 'blocked' && !node.inherits);
    if (node.inherits && !keep) node.inherits = false;
    this.#follow(key, interests, keep);
    if (children.length === 0 && node.children === undefined) return results;

    const before = [...(node.children ?? [])];
    const after = new Set([...(keep ? before : []), ...children.map((child) => child.key)]);
    node.children = after;
    const retired = before.flatMap((child) => (after.has(child) ? [] : this.#retire(child)));
    for (const child of children) this.#adopt(child);
    return [...retired, ...results];
  }

  #adopt(task: Task<Interest, Result>): void {
    const node = this.#nodes.get(task.key);
    if (node !== undefined && node.task.revision === task.revision) return;
    this.#nodes.set(task.key, { task, inherits: node !== undefined, children: node?.children });
    this.#unevaluated.set(task.key, task.lane);
    this.#added.next(task.key);
  }

  #retire(key: string): readonly Result[] {
    const node = this.#nodes.get(key);
    if (node === undefined) return [];
    this.#nodes.delete(key);
    this.#unevaluated.delete(key);
    this.#follow(key, []);
    return [...[...(node.children ?? [])].flatMap((child) => this.#retire(child)), ...node.task.retire()];
  }
}
