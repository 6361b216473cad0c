import { expect } from '@jest/globals';
import type { Json } from './api.js';
import { clusterGate, gateReaches } from './cluster-gates.js';
import { eventually, found } from './eventually.js';
import type { Controller } from './rendergate.js';
import type { App, TraceBed } from './trace-bed.js';

/** Gives a release a gate of its own, and the means to follow what the controller makes of it. */
export async function gated(bed: TraceBed, controller: Controller, app: App, trace: Json = {}) {
  const gate = await bed.api.apply(
    clusterGate(app.namespace, { target: { namespace: app.namespace, name: 'app' }, trace }),
  );
  const outcomes = (outcome: string) =>
    controller.metric('rendergate_force_outcomes_total', { gate: app.namespace, outcome });
  return Object.assign(app, {
    gate,
    outcomes,
    forces: () => bed.flux.forces(app.release).length,
    inSync: () => gateReaches(bed.api, gate, 'Satisfied'),
    reaches: (reason: string): Promise<Json> =>
      found(async () => {
        const { targets = [] } = (await bed.api.get(gate)).status ?? {};
        if (targets[0]?.reason === reason) return targets[0];
        throw new Error(`Not ${reason}: ${JSON.stringify(targets)}`);
      }),
    repairs: (count: number) => eventually(async () => expect(await outcomes('repaired')).toBe(count)),
  });
}
