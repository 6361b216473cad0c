import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { FORCE_AT, REQUESTED_AT } from '../../support/releases.js';
import { controller, POLICY, SLOTS } from './controller.js';
import { expectingGates } from './expecting-gates.js';
import { App } from './flux.js';
import { mulberry32, World } from './world.js';

const APPS = 4;
/** A force is stamped up to a request's time before it is applied. */
const LATENCY_MS = 30;

const ACTIONS = {
  deleteFirst: ({ world, app }) => world.write(app.objects[0]),
  deleteSecond: ({ world, app }) => world.write(app.objects[1]),
  deleteEverywhere: ({ world, apps }) => apps.forEach(({ objects }) => world.write(objects[0])),
  restoreByHand: ({ world, app }) => app.objects.forEach((ref) => world.write(ref, {})),
  deleteInput: ({ world, app }) => world.write(app.input),
  restoreInput: ({ world, app }) => world.write(app.input, {}),
  suspend: ({ app }) => app.suspend(true),
  resume: ({ app }) => app.suspend(false),
  interval: ({ app }) => app.reconcile(),
  otherWriter: ({ app }) => app.annotate(app.release.metadata.annotations),
  breakWatches: ({ world }) => world.breakWatches(),
  restart: ({ restart }) => restart(),
  stripAnnotations: ({ app }) => app.annotate({}),
};
/** What may not end the wait after a failed force. */
const IRRELEVANT = ['interval', 'otherWriter', 'breakWatches', 'restart', 'stripAnnotations'];

/** Plays a script, then lets all faults end. Returns every breach of the policy, and how many forces there were. */
function simulate(seed: number, script: [pause: number, action: string, app: number][]) {
  const world = new World(mulberry32(seed));
  const apps = Array.from({ length: APPS }, (_, index) => new App(world, `ns${index}`));
  const facts = new Map(
    apps.map((app) => [
      app,
      { forces: [], sawInput: false, changedAt: 0, restoredAt: -Infinity, strippedAt: -1 },
    ]),
  );
  const breaches: string[] = [];
  const isInFlight = (app) => {
    const { forces, strippedAt } = facts.get(app);
    return forces.length > 0 && !app.handled.has(forces.at(-1).token) && strippedAt < forces.at(-1).at;
  };

  const witness = {
    bug: (error) => breaches.push(String(error?.stack)),
    sawInput: (app, present) => (facts.get(app).sawInput = present),
    patching: (app, annotations) => {
      const token = annotations[FORCE_AT];
      // A force that is taken back before Flux has read it never was one.
      if (token === null && !app.busy) facts.get(app).forces.pop();
      // One that Flux has just read looks the same, and frees its slot too.
      if (token === null) facts.get(app).strippedAt = world.now;
      if (!token) return;
      const { forces, sawInput, changedAt, restoredAt } = facts.get(app);
      const { metadata, spec, status } = app.release;
      const { now } = world;
      const failure = app.handled.get(forces.at(-1)?.token);
      const rules = {
        // Nothing can tell of an object that a person brought back after the live read.
        'a needless force': app.missing.length === 0 && now - restoredAt > 3 * LATENCY_MS,
        'a force without its input': !sawInput,
        'a force of a suspended release': spec.suspend,
        'a force during a reconcile': status.conditions.length > 1,
        'a force over a pending request':
          (metadata.annotations?.[REQUESTED_AT] ?? status.lastHandledReconcileAt) !==
          status.lastHandledReconcileAt,
        'a force beyond the bucket': forces.some(
          ({ at }, index) =>
            forces.length - index + 1 > POLICY.burst + (now - at + LATENCY_MS) / POLICY.minIntervalMs,
        ),
        'a force too soon after a failed one':
          failure?.how === 'failed' &&
          changedAt < forces.at(-1).at - 10_000 &&
          now - forces.at(-1).at < POLICY.minIntervalMs - LATENCY_MS,
        'a force beyond the cap': apps.filter(isInFlight).length >= SLOTS,
      };
      for (const [rule, broken] of Object.entries(rules))
        if (broken) breaches.push(`${rule} of ${app.ref.namespace} at ${now}`);
      forces.push({ token, at: now });
    },
  };

  let running = controller(world, apps, expectingGates(apps), witness).subscribe();
  const restart = () => {
    running.unsubscribe();
    running = controller(world, apps, expectingGates(apps), witness).subscribe();
  };
  let at = 0;
  for (const [pause, action, index] of script) {
    world.after((at += pause), () => {
      const app = apps[index];
      ACTIONS[action]({ world, app, apps, restart });
      if (action === 'restoreByHand') facts.get(app).restoredAt = world.now;
      if (action === 'stripAnnotations') facts.get(app).strippedAt = world.now;
      if (IRRELEVANT.includes(action)) return;
      for (const changed of action === 'deleteEverywhere' ? apps : [app])
        facts.get(changed).changedAt = world.now;
    });
  }
  world.stormEnd = at + 120_000;
  world.after(world.stormEnd, () => {
    for (const app of apps) {
      ACTIONS.resume({ app });
      ACTIONS.restoreInput({ world, app });
      facts.get(app).changedAt = world.now;
    }
  });
  world.after(world.stormEnd + 4 * POLICY.maxIntervalMs, () => running.unsubscribe());
  world.scheduler.flush();

  for (const app of apps)
    if (app.missing.length > 0) breaches.push(`${app.ref.namespace} was never repaired`);
  return { breaches, forces: [...facts.values()].flatMap(({ forces }) => forces).length };
}

// The throttle lives in the ledger and in memory, so it outlasts the loss of either, but not of both.
test.each(['stripAnnotations', 'restart'])(
  'without %s, no force breaks the policy and all is repaired in the end',
  (left) => {
    const pause = fc.oneof(fc.nat(150), fc.nat(3000), fc.nat(40_000));
    const action = fc.constantFrom(...Object.keys(ACTIONS).filter((name) => name !== left));
    const script = fc.array(fc.tuple(pause, action, fc.nat(APPS - 1)), { maxLength: 60, size: 'max' });
    let forces = 0;
    const property = fc.property(fc.integer(), script, (seed, script) => {
      const result = simulate(seed, script);
      forces += result.forces;
      expect(result.breaches).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 75 });
    expect(forces).toBeGreaterThan(450);
  },
);
