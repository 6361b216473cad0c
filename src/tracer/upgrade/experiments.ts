/** Every render that is made only to find something out goes through here, on one budget and with one cache. */
import { hash } from 'node:crypto';
import { refId } from '../../domain/refs.js';
import { isLasting, TraceFailure } from '../../domain/trace/failure.js';
import type { RenderMode } from '../../flux/stored-release.js';
import { refOf } from '../inputs/inputs.js';
import { NOISY_FUNCTIONS, pinValues, RANDOM_FUNCTIONS, unorderedKeysIn } from '../load/pin.js';
import type { Overrides } from '../render/answers.js';
import type { Render } from '../render/manifest.js';
import type { Subject } from './subject.js';
import type { Write } from '../compare/writes.js';

/** How a render differs from the real one. */
export interface Experiment extends Overrides {
  readonly mode?: RenderMode;
  /** These two choose the other seed. */
  readonly random?: 1;
  readonly noise?: 1;
  readonly unpinned?: boolean;
}

/** An experiment that looks for a harm has no result, so the harm cannot be ruled out. */
export class Inconclusive extends Error {}

export const PINNED: Experiment = {};
export const OTHER_SEED: Experiment = { random: 1, noise: 1 };

const BUDGET = 40;

export function upgradeMode({ action, release }: Subject): RenderMode {
  return action === 'install' ? 'install' : { upgradeTo: release.revision + 1 };
}

export class Experiments {
  /** Whether the chart can generate values, and whether its output can vary in any way. */
  readonly generates: boolean;
  readonly varies: boolean;
  readonly #renders = new Map<string, Promise<Render | undefined>>();
  readonly #unorderedKeys: readonly string[];
  /** The looked-up objects that hold a template, pinned. */
  readonly #templates: ReadonlyMap<string, unknown>;

  /** `real` is what the chart renders in this `mode`. */
  private constructor(
    readonly subject: Subject,
    private readonly mode: RenderMode,
    readonly real: Render,
  ) {
    const { vocabulary, answers, release } = subject;
    const found = answers.lookups.flatMap(({ query, objects }) =>
      objects.map((object) => ({ query, object })),
    );
    this.#templates = new Map(
      (vocabulary.calls('tpl') ? found : []).flatMap(({ query, object }) => {
        const pinned = pinValues(object);
        return pinned === object ? [] : [[refId(refOf(query, object)), pinned] as const];
      }),
    );
    const data = [release.values, release.defaults, found.map(({ object }) => object)];
    this.#unorderedKeys = vocabulary.calls('toYaml') ? [...new Set(unorderedKeysIn(data))] : [];
    this.generates = this.#templates.size > 0 || RANDOM_FUNCTIONS.some((name) => vocabulary.calls(name));
    this.varies =
      this.generates ||
      this.#unorderedKeys.length > 0 ||
      NOISY_FUNCTIONS.some((name) => vocabulary.calls(name));
  }

  /**
   * Renders the upgrade with the Helm that stored the revision, so that another Helm makes no difference. If the chart
   * fails as an upgrade, the stored revision's own mode has to show what is stale.
   */
  static async start(subject: Subject): Promise<Experiments> {
    const attempt = async (mode: RenderMode): Promise<Experiments> =>
      new Experiments(subject, mode, await subject.render({ mode, byStoredHelm: true }));
    return attempt(upgradeMode(subject)).catch((error: unknown) => {
      if (!isLasting(error) || !subject.vocabulary.readsMode || subject.action === 'install') throw error;
      return attempt(subject.release.mode);
    });
  }

  /** A pinned render, to be compared with other pinned renders. Undefined if the chart fails, or the budget is spent. */
  run(experiment = PINNED): Promise<Render | undefined> {
    const { vocabulary, release, render, observer } = this.subject;
    const { objects = [], hiddenGroups = [], olderKubernetes, findsNothing } = experiment;
    const mode = vocabulary.readsMode ? (experiment.mode ?? this.mode) : this.mode;
    const replaced = [...this.#templates, ...objects].map(
      ([id, object]) => [id, this.#templates.has(id) ? pinValues(object) : object] as const,
    );
    const isReal = replaced.length + hiddenGroups.length === 0 && !olderKubernetes && !findsNothing;
    const random = this.generates ? (experiment.random ?? 0) : 0;
    const seed =
      this.varies && !experiment.unpinned
        ? ({ random, noise: experiment.noise ?? 0, unorderedKeys: this.#unorderedKeys } as const)
        : undefined;
    if (isReal && seed === undefined && mode === this.mode) return Promise.resolve(this.real);

    const asked = [replaced, hiddenGroups, olderKubernetes, findsNothing, experiment.onlyInLists];
    const key = hash('sha1', JSON.stringify([mode, seed, isReal || asked]));
    const known = this.#renders.get(key);
    if (known || this.#renders.size >= BUDGET) return known ?? Promise.resolve(undefined);
    observer.step?.('rendering it again to see where a difference comes from');
    const values = seed && pinValues(release.values);
    const result = render({
      ...{ mode, seed, byStoredHelm: true },
      overrides: isReal ? undefined : { ...experiment, objects: new Map(replaced) },
      values: values === release.values ? undefined : values,
    }).catch(unlessOurs);
    this.#renders.set(key, result);
    return result;
  }

  /** The same for a check that must not be skipped. It rejects where `run` has no result. */
  async require(experiment = PINNED): Promise<Render> {
    const render = await this.run(experiment);
    if (render === undefined) throw new Inconclusive();
    return render;
  }

  /** What an experiment has in the place of a write. */
  async textIn({ read }: Write, experiment = PINNED): Promise<string | undefined> {
    const render = await this.run(experiment);
    return render && read(render);
  }
}

/** Resolves to `instead` if a check could not be made. */
export function ifInconclusive<Result>(
  check: Promise<Result> | Result,
  instead: NoInfer<Result>,
): Promise<Result> {
  return Promise.resolve(check).catch((error: unknown) => {
    if (error instanceof Inconclusive) return instead;
    throw error;
  });
}

/** A chart may refuse made-up inputs, or follow them to an object that it may not read. */
function unlessOurs(error: unknown): undefined {
  if (isLasting(error) || (error instanceof TraceFailure && error.reason === 'Forbidden')) return undefined;
  throw error;
}
