import { NAMESPACE, PAUSE_ANNOTATION, pauseValueOf } from '../../domain/force/pause.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Read, Reader, Unknown } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';

/** The Namespaces whose pause annotation bears on a target. */
export type PausedNamespaces = (target: Ref, reader: Reader) => readonly KubeObject[] | Unknown;

const WATCH_AGAIN_MS = 10 * 60_000;

/** Finds a pause on a target's Namespace, or on the controller's own. Without the right to read them, it finds none. */
export class Freeze {
  #refusedAt: number | undefined;

  constructor(
    private readonly ownNamespace: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Has a gate keep the watches open, so that no repair has to share its moment with a list of Namespaces. */
  watchFor(gate: Gate, targets: readonly Ref[], reader: Reader): void {
    // A traced gate offers a force command even if it only observes, and must be able to mention a pause.
    if ((gate.mode === 'Observe' && !gate.traces) || this.#refusedAt !== undefined) return;
    // Unless objects are watched by name, one read opens the watch of them all.
    for (const target of gate.watchByName ? targets : targets.slice(0, 1)) this.#read(target, reader);
  }

  /** A watch that cannot answer delays nothing, as no force is sent without live reads. */
  readonly cached: PausedNamespaces = (target, reader) =>
    this.#refusedAt !== undefined && Date.now() < this.#refusedAt + WATCH_AGAIN_MS
      ? []
      : paused(this.#read(target, reader));

  readonly live: PausedNamespaces = (target, reader) => {
    const reads = this.#read(target, reader);
    const unknowns = reads.filter((read) => read.state === 'unknown');
    return unknowns.find(({ reason }) => reason !== 'Forbidden') ?? paused(reads);
  };

  #read({ namespace = this.ownNamespace }: Ref, reader: Reader): Read[] {
    const names = [...new Set([namespace, this.ownNamespace])];
    const reads = names.map((name) => reader.get({ ...NAMESPACE, name }, 'metadata'));
    if (reads.some((read) => read.state === 'unknown' && read.reason === 'Forbidden')) {
      if (this.#refusedAt === undefined)
        this.warn(`may not read Namespaces, so ${PAUSE_ANNOTATION} on a Namespace has no effect`);
      this.#refusedAt = Date.now();
    }
    return reads;
  }
}

function paused(reads: readonly Read[]): KubeObject[] {
  return reads.flatMap((read) => (read.state === 'present' && pauseValueOf(read.object) ? read.object : []));
}
