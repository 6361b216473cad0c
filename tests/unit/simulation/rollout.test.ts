import { expect, test } from '@jest/globals';
import { APPROVE_ANNOTATION } from '../../../src/domain/force/approval.js';
import { FORCE_AT } from '../../support/releases.js';
import { controller } from './controller.js';
import { SHARED, TracedApp, tracedGate } from './traced-fleet.js';
import { mulberry32, World } from './world.js';

const SECOND = 1000;
const MINUTE = 60_000;
const SLOTS = 4;

/** Releases that share one input, half of which roll back, under lagging watches, lost answers and swallowed forces. */
class Fleet {
  readonly world: World;
  readonly apps: TracedApp[];
  readonly forces: { app: TracedApp; at: number }[] = [];
  readonly bugs: unknown[] = [];
  private stopLeader = () => {};

  constructor(
    seed: number,
    size: number,
    private readonly settings = {},
  ) {
    this.world = new World(mulberry32(seed));
    this.apps = Array.from({ length: size }, (_, index) => new TracedApp(this.world, `ns${index}`));
    for (const app of this.apps) app.rollsBack = this.world.random() < 0.5;
    this.world.write(SHARED, { value: 'first', noise: 0 });
    this.lead();
  }

  lead(): void {
    this.stop();
    const { gate, wake$, ready$, stop } = tracedGate(this.world, this.apps, this.settings);
    const witness = {
      bug: (error) => this.bugs.push(error),
      patching: (app, annotations) => annotations[FORCE_AT] && this.forces.push({ app, at: this.world.now }),
    };
    const running = controller(this.world, this.apps, [gate], witness, {
      slots: SLOTS,
      wake$,
      ready$,
    }).subscribe();
    this.stopLeader = () => (running.unsubscribe(), stop());
  }

  stop(): void {
    this.stopLeader();
  }

  /** A restart leaves no gap. A failover leaves one of up to a Lease. */
  changeLeader(): void {
    this.stop();
    if (this.world.random() < 0.5) this.pass(this.world.upTo(15 * SECOND));
    this.lead();
  }

  set(fields: { value?: string; noise?: number }): void {
    this.world.write(SHARED, { ...this.world.get(SHARED), ...fields });
  }

  pass(ms: number): void {
    const { scheduler } = this.world;
    scheduler.maxFrames = this.world.now + ms;
    this.world.after(ms, () => undefined);
    scheduler.flush();
    scheduler.frame = scheduler.maxFrames;
  }

  /** Lets time pass in a few uneven stretches, each of which ends with a new leader, a harmless edit or broken watches. */
  turmoil(stretches: number, longest: number): void {
    for (let index = 0; index < stretches; index++) {
      this.pass(this.world.upTo(longest));
      const dice = this.world.random();
      if (dice < 0.5) this.changeLeader();
      else if (dice < 0.85) this.set({ noise: this.world.now });
      else this.world.breakWatches();
    }
  }

  brokenBy(value: string): number {
    return this.apps.filter(({ failedOn }) => failedOn.has(value)).length;
  }

  inSync(): number {
    const { value } = this.world.get(SHARED);
    return this.apps.filter((app) => app.value === value && app.ready.status === 'True').length;
  }
}

test.each([
  [1, 'is edited', 'fixed'],
  [2, 'arrives while no one leads', 'good'],
])(
  'a bad shared input breaks two of 100 releases, and all are in sync once it is corrected (seed %d: it %s, then is %s)',
  (seed, how, correction) => {
    const fleet = new Fleet(seed, 100);
    fleet.pass(30 * SECOND);
    // The ledgers are full of successes, which must vouch for nothing later.
    fleet.set({ value: 'good' });
    fleet.pass(10 * MINUTE);
    expect(fleet.inSync()).toBe(100);

    if (how !== 'is edited') fleet.stop();
    fleet.set({ value: 'bad' });
    if (how !== 'is edited') fleet.lead();
    fleet.turmoil(4, 5 * SECOND);
    // Long enough for several retries of those that were rolled back.
    fleet.turmoil(4, 2 * MINUTE);
    fleet.pass(MINUTE);
    expect(fleet.brokenBy('bad')).toBe(2);

    const before = fleet.forces.length;
    fleet.set({ value: correction });
    fleet.turmoil(3, 30 * SECOND);
    fleet.pass(8 * MINUTE);
    fleet.stop();
    expect([fleet.inSync(), fleet.brokenBy('bad'), fleet.bugs]).toEqual([100, 2, []]);
    if (correction === 'fixed') expect(fleet.forces[before].app.failedOn.size).toBe(1);
  },
);

test('however leaders change, no more than two break', () => {
  for (let seed = 1; seed <= 10; seed++) {
    const fleet = new Fleet(seed, 6);
    fleet.pass(5 * SECOND);
    fleet.set({ value: 'bad' });
    fleet.turmoil(12, 3 * SECOND);
    fleet.turmoil(4, 2 * MINUTE);
    fleet.pass(MINUTE);
    fleet.stop();
    expect({ seed, broken: fleet.brokenBy('bad'), bugs: fleet.bugs }).toEqual({ seed, broken: 2, bugs: [] });
  }
});

test('a release with troubles of its own stops nobody, and an input that is written often still gets everywhere', () => {
  const fleet = new Fleet(5, 20);
  fleet.pass(10 * SECOND);
  fleet.apps[0].troubled = true;
  fleet.set({ value: 'good' });
  for (let noise = 1; noise <= 40; noise++) {
    fleet.pass(2 * SECOND);
    fleet.set({ noise });
  }
  fleet.stop();
  expect([fleet.inSync(), fleet.bugs]).toEqual([19, []]);
});

test('dependencies and waves go in order, with their soak, however leaders change', () => {
  for (let seed = 1; seed <= 6; seed++) {
    const fleet = new Fleet(seed, 7, { soakMs: MINUTE });
    const [billing, app, backend, db, staging, ...cycle] = fleet.apps;
    billing.place(9, []);
    app.place(0, [backend]);
    backend.place(0, [db]);
    staging.place(-1, []);
    cycle.forEach((each, index) => each.place(0, [cycle[1 - index]]));
    fleet.pass(10 * SECOND);
    fleet.set({ value: 'good' });
    fleet.turmoil(8, 3 * SECOND);
    fleet.turmoil(6, MINUTE);
    fleet.pass(6 * MINUTE);
    fleet.stop();

    const gap = (first: TracedApp, second: TracedApp) =>
      fleet.forces.find(({ app }) => app === second).at - first.deployedAt.get('good');
    const soaks = [app, backend, db, ...cycle].flatMap((each) => [gap(staging, each), gap(each, billing)]);
    expect({
      seed,
      inSync: fleet.inSync(),
      chain: Math.min(gap(db, backend), gap(backend, app)) > 0,
      soaked: Math.min(...soaks) >= MINUTE,
      bugs: fleet.bugs,
    }).toEqual({ seed, inSync: 7, chain: true, soaked: true, bugs: [] });
  }
});

test('no mix of waves and dependencies hangs, and a bad input stays in the first wave', () => {
  for (let seed = 1; seed <= 8; seed++) {
    const fleet = new Fleet(seed, 6);
    const { apps, world } = fleet;
    apps[0].place(-1, []);
    for (const app of apps.slice(1))
      app.place(
        world.upTo(3),
        apps.filter(() => world.random() < 0.25),
      );
    fleet.pass(10 * SECOND);
    fleet.set({ value: 'bad' });
    fleet.turmoil(6, 20 * SECOND);
    fleet.pass(MINUTE);
    const broken = fleet.brokenBy('bad');
    fleet.set({ value: 'good' });
    fleet.turmoil(4, 20 * SECOND);
    fleet.pass(8 * MINUTE);
    fleet.stop();
    expect({ seed, broken, inSync: fleet.inSync(), bugs: fleet.bugs }).toEqual({
      seed,
      broken: 1,
      inSync: 6,
      bugs: [],
    });
  }
});

test('pinning the broken releases lets the bad input no further, and its correction gets everywhere', () => {
  for (let seed = 1; seed <= 4; seed++) {
    const fleet = new Fleet(seed, 5);
    for (const app of fleet.apps) app.rollsBack = false;
    fleet.pass(5 * SECOND);
    fleet.set({ value: 'bad' });
    fleet.pass(3 * MINUTE);
    for (const app of fleet.apps.filter(({ failedOn }) => failedOn.size > 0)) {
      app.pin();
      fleet.pass(10 * SECOND);
      fleet.changeLeader();
      fleet.pass(MINUTE);
    }
    const broken = fleet.brokenBy('bad');
    fleet.set({ value: 'good' });
    fleet.pass(4 * MINUTE);
    fleet.stop();
    expect({ seed, broken, inSync: fleet.inSync(), bugs: fleet.bugs }).toEqual({
      seed,
      broken: 2,
      inSync: 3,
      bugs: [],
    });
  }
});

test('no approval forces twice, though its plan comes back and its annotation stays', () => {
  for (let seed = 1; seed <= 8; seed++) {
    const fleet = new Fleet(seed, 4, { mode: 'Approve' });
    const approved = fleet.apps.slice(0, 3);
    for (const app of fleet.apps) app.rollsBack = true;
    fleet.set({ value: 'bad' });
    for (const app of approved) app.annotate({ [APPROVE_ANNOTATION]: 'first-to-bad' });
    fleet.turmoil(12, 2 * SECOND);
    fleet.turmoil(4, 3 * MINUTE);
    fleet.stop();
    const forces = fleet.apps.map((app) => fleet.forces.filter((force) => force.app === app).length);
    expect({ seed, forces, bugs: fleet.bugs }).toEqual({ seed, forces: [1, 1, 1, 0], bugs: [] });
  }
});
