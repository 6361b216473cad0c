import { Rollouts } from '../../../../src/domain/force/rollouts.js';
import type { Json } from '../../../support/api.js';
import { Machine, POLICY, REF, TRACED, UNKNOWN } from './machine.js';

/** Releases that look up one input, on one clock. */
export function fleet(size: number, gate: Json = {}) {
  const rollouts = new Rollouts(() => true);
  const clock = { now: Date.parse('2026-01-01T00:00:00Z') };
  const all = Array.from({ length: size }, (_, index) => {
    const machine = new Machine(POLICY, rollouts, { ...REF, name: `r${index}` });
    Object.assign(machine.target.metadata, { name: `r${index}`, uid: `uid-${index}` });
    machine.gate = { ...TRACED, ...gate };
    return Object.defineProperty(machine, 'now', { get: () => clock.now, set: (now) => (clock.now = now) });
  });
  const reasons = () => all.map((machine) => machine.feed().reason ?? '-').join(' ');
  const report = (verdict: Json) => {
    clock.now += 1000;
    for (const machine of all) machine.report(UNKNOWN);
    for (const machine of all) machine.report(verdict);
  };
  return { all, reasons, report };
}

export const fail = (machine: Machine) => machine.feed().force().end('fail');
export const succeed = (machine: Machine) => machine.feed().repair();
