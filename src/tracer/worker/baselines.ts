import { LRUCache } from 'lru-cache';
import { MIB } from '../../domain/trace/limits.js';
import type { Baseline } from '../inputs/inputs.js';
import type { Trace } from '../trace.js';

/** One release's baselines, with the content of their inputs. */
interface Baselines {
  /** The revision that was traced last. */
  readonly revision: number;
  readonly current?: Baseline;
  /** For a later revision, as the last trace before an upgrade is the closest to what Flux rendered. */
  readonly next: Baseline;
}

/** It is shared by all releases, and bounded. A release that drops out has only its record, as after a restart. */
export type BaselineCache = LRUCache<object, Baselines>;

const BYTES_PER_OBJECT = 256;

export function baselineCache(maxSize = 24 * MIB): BaselineCache {
  const sizeCalculation = ({ current, next }: Baselines): number =>
    [...new Set([...(current?.inputs.values() ?? []), ...next.inputs.values()])]
      .flatMap(({ members }) => members)
      .reduce((sum, { content = '' }) => sum + content.length + BYTES_PER_OBJECT, 1);
  return new LRUCache({ maxSize, sizeCalculation });
}

/** Undefined if the trace has seen no input, as when its plan needed no render. */
export function baselinesAfter(
  { inputs, conclusion, tolerated, claimOwners, proven, failedOnTheseInputs = false }: Trace,
  before: Baseline | undefined,
  apis: Baseline['apis'],
): Omit<Baselines, 'revision'> | undefined {
  if (inputs === undefined || (inputs.size === 0 && conclusion.state === 'stale')) return undefined;
  // A release that has failed on these very inputs is as close to them as it will get.
  const isInSync =
    conclusion.state === 'fresh' ||
    failedOnTheseInputs ||
    (conclusion.state === 'waiting' && ['ReleaseFailed', 'InputMissing'].includes(conclusion.reason));
  const current = isInSync
    ? { inputs, apis, tolerated, claimOwners }
    : before && { ...before, claimOwners, proven };
  return { current, next: { inputs, apis, claimOwners } };
}
