import { stringAt } from '../../domain/json.js';
import { isTerminating, type KubeObject } from '../../domain/objects.js';
import { unknown, type Reader, type Unknown } from '../../domain/reads.js';
import type { Cause } from '../../domain/reasons.js';
import { CLUSTER_GATE } from '../../domain/refs.js';
import { matchesLabels, type LabelSelector } from '../../domain/selectors.js';
import { MODES, type Gate, type Mode } from '../../domain/verdicts.js';
import { compileGate, type CompileOptions } from '../../gates/cluster-gate/compile.js';

/** A gate, or the reason why there is none under this name. */
export type ListedGate = { readonly name: string; readonly mode: Mode } & (
  | { readonly gate: Gate; readonly problem?: undefined }
  | { readonly gate?: undefined; readonly problem: Cause }
);

/** Stands in for the ClusterGates while they cannot be listed. No object can have this name. */
export const ALL_CLUSTER_GATES = 'ClusterGates';

interface Installed {
  readonly resource: KubeObject;
  readonly entry: ListedGate;
}

/** The gates to run: fixed ones, and with a selector, the ClusterGates that match it. */
export class Catalog {
  readonly #fixed: readonly ListedGate[];
  readonly #selector: LabelSelector | undefined;
  readonly #options: CompileOptions;
  #installed = new Map<string, Installed>();

  constructor(fixed: readonly Gate[], selector: LabelSelector | undefined, options: CompileOptions) {
    this.#fixed = fixed.map((gate) => ({ name: gate.name, mode: gate.mode, gate }));
    this.#selector = selector;
    this.#options = options;
  }

  /** A ClusterGate is compiled once per generation. While they cannot be listed, the last known ones stay. */
  read(reader: Reader): ListedGate[] {
    if (this.#selector === undefined) return [...this.#fixed];
    const listing = reader.list({ ...CLUSTER_GATE, selector: this.#selector }, 'full');
    if (listing.state !== 'unknown') {
      const resources =
        listing.state === 'present' ? listing.items.filter((resource) => !isTerminating(resource)) : [];
      this.#installed = new Map(
        resources.map((resource) => [resource.metadata.name, { resource, entry: this.#entryOf(resource) }]),
      );
    }
    const unlisted: ListedGate[] =
      listing.state === 'unknown' && listing.reason !== 'Syncing'
        ? [{ name: ALL_CLUSTER_GATES, mode: 'Force', problem: listing }]
        : [];
    return [...this.#fixed, ...[...this.#installed.values()].map(({ entry }) => entry), ...unlisted];
  }

  resource(name: string): KubeObject | undefined {
    return this.#installed.get(name)?.resource;
  }

  /** For the live confirmation: a ClusterGate that was edited or deleted behind a lagging watch must not force. */
  whyOutdated(gate: Gate, reader: Reader): Unknown | undefined {
    if (this.#fixed.some((entry) => entry.gate === gate)) return undefined;
    const read = reader.get({ ...CLUSTER_GATE, name: gate.name }, 'metadata');
    if (read.state === 'unknown') return read;
    const current =
      read.state === 'present' &&
      !isTerminating(read.object) &&
      matchesLabels(this.#selector ?? {}, read.object.metadata.labels);
    return current && this.#compiled(read.object)?.gate === gate
      ? undefined
      : unknown('Syncing', 'the gate has just changed');
  }

  #compiled({ metadata }: KubeObject): ListedGate | undefined {
    const known = this.#installed.get(metadata.name);
    const same =
      known?.resource.metadata.uid === metadata.uid &&
      known.resource.metadata.generation === metadata.generation;
    return same ? known.entry : undefined;
  }

  #entryOf(resource: KubeObject): ListedGate {
    const known = this.#compiled(resource);
    if (known) return known;
    const { name } = resource.metadata;
    const mode = MODES.find((each) => each === stringAt(resource, 'spec', 'mode')) ?? 'Force';
    const result = compileGate(name, resource.spec, this.#options);
    return 'gate' in result ? { name, mode, gate: result.gate } : { name, mode, problem: result.problem };
  }
}
