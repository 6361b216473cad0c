import { targetDetail } from '../../domain/read-rules.js';
import { unknown, type Reader } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import { oldPodsOf } from '../../domain/force/old-pods.js';
import { readWorkloads } from '../../domain/force/workloads.js';
import type { Report } from '../../domain/force/updates.js';
import type { Gate, Verdict } from '../../domain/verdicts.js';
import type { ReadPauses } from './freeze.js';
import { protocolOf } from './protocols.js';

export type OnBug = (error: unknown) => void;

/**
 * One gate's evaluation of one candidate, from the cache or live. `narrow` reads the few pods and workloads that
 * matter for a while, without a watch of all of their kind.
 */
export function evaluate(
  gate: Gate,
  ref: Ref,
  reader: Reader,
  readPauses: ReadPauses,
  onBug: OnBug,
  narrow = reader,
): Report {
  const verdict = check(gate, ref, reader, onBug);
  const target = verdict && reader.get(ref, targetDetail(ref));
  const object = target?.state === 'present' ? target.object : undefined;
  const workloads = gate.traces && object ? readWorkloads(object, narrow) : undefined;
  const report = {
    type: 'report',
    ref,
    protocol: protocolOf(ref),
    gate,
    verdict,
    target,
    workloads,
  } as const;
  // A gate that cannot see its target could not force it, and that should show before the day that it has to.
  if (target?.state === 'unknown' && verdict?.state !== 'unknown') return { ...report, verdict: target };
  if (verdict?.state !== 'unsatisfied' || gate.mode === 'Observe') return report;
  return {
    ...report,
    pausedNamespaces: readPauses(ref, object, reader),
    oldPods: object && verdict.plan && oldPodsOf(object, verdict.plan, narrow),
  };
}

function check(gate: Gate, ref: Ref, reader: Reader, onBug: OnBug): Verdict | undefined {
  try {
    return gate.check(ref, reader);
  } catch (error) {
    onBug(error);
    return unknown('InternalError', 'the gate failed unexpectedly; see the log');
  }
}
