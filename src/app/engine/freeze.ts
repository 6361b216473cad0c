import type { PausedNamespaces } from '../../domain/force/claim.js';
import { NAMESPACE, namespacesOf, PAUSE_ANNOTATION, pauseValueOf } from '../../domain/force/pause.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Read, Reader } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';

export type ReadPauses = (ref: Ref, target: KubeObject | undefined, reader: Reader) => PausedNamespaces;

/** Finds a pause on a target's Namespaces, or on the controller's own. */
export class Freeze {
  #hasWarned = false;

  constructor(
    private readonly ownNamespace: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Has a gate keep the watches open, so that no repair has to share its moment with a list of Namespaces. */
  watchFor(gate: Gate, targets: readonly Ref[], reader: Reader): void {
    // A traced gate offers a force command even if it only observes, and must be able to mention a pause.
    if (gate.mode === 'Observe' && !gate.traces) return;
    // Unless objects are watched by name, one read opens the watch of them all.
    for (const ref of gate.watchByName ? targets : targets.slice(0, 1)) this.#read(ref, undefined, reader);
  }

  /** A watch that is starting or broken delays nothing, as no force is sent without live reads. */
  readonly cached: ReadPauses = (...args) =>
    paused(this.#read(...args).filter((read) => read.state !== 'unknown' || isForbidden(read)));

  readonly live: ReadPauses = (...args) => paused(this.#read(...args));

  #read(ref: Ref, target: KubeObject | undefined, reader: Reader): Read[] {
    const names = new Set([...namespacesOf(ref, target), this.ownNamespace]);
    const reads = [...names].map((name) => reader.get({ ...NAMESPACE, name }, 'metadata'));
    if (!this.#hasWarned && reads.some(isForbidden)) {
      this.warn(`may not read Namespaces to look for ${PAUSE_ANNOTATION}, so every force will wait`);
      this.#hasWarned = true;
    }
    return reads;
  }
}

function isForbidden(read: Read): boolean {
  return read.state === 'unknown' && read.reason === 'Forbidden';
}

function paused(reads: readonly Read[]): PausedNamespaces {
  return (
    reads.find((read) => read.state === 'unknown') ??
    reads.flatMap((read) => (read.state === 'present' && pauseValueOf(read.object) ? read.object : []))
  );
}
