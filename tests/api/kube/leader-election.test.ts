import { describe, expect, test } from '@jest/globals';
import { LEASE, object, type Json } from '../../support/api.js';
import { consistently, eventually, sleep } from '../../support/eventually.js';
import { isForce, scenarios, type LaunchOptions, type Scenario } from '../../support/fault-scenario.js';
import type { Exchange } from '../../support/relay-http.js';
import type { Controller } from '../../support/rendergate.js';

const scenario = scenarios({ standIn: true });

const ELECT = { args: ['--leader-elect'], timings: { leaseRetryMs: 400 } };
/**
 * For the tests that wait for a Lease to run out. timings.test.ts holds the real ones to the same bounds. With less, a
 * leader loses its Lease to a busy machine.
 */
const LEASE_MS = 10_000;
const SHORT = { ...ELECT, timings: { leaseMs: LEASE_MS, renewDeadlineMs: 8000, leaseRetryMs: 400 } };
const leaseOf = (s: Scenario, fields?: Json) => object(LEASE, `${s.name}/rendergate`, fields);
const specOf = async (s: Scenario): Promise<Json> => (await s.cluster.api.get(leaseOf(s))).spec;
const isLease = ({ path }: Exchange) => path.includes('/leases');
const leads = async (controller: Controller) => (await controller.metric('rendergate_leader')) === 1;
const untilLeading = (controller: Controller) => eventually(() => leads(controller), { interval: 200 });
/** A Lease takes times only with microseconds. */
const microTime = (ms: number) => new Date(ms).toISOString().replace('Z', '000Z');

async function standby(s: Scenario, server?: string, options: LaunchOptions = ELECT): Promise<Controller> {
  const controller = s.launch({ server }, options);
  await controller.ready();
  expect(await leads(controller)).toBe(false);
  return controller;
}

/** How long after `since` the Lease says that its holder acquired it. */
async function handoverTime(s: Scenario, since: number): Promise<number> {
  return Date.parse((await specOf(s)).acquireTime) - since;
}

describe('leader election', () => {
  test.concurrent(
    'a standby takes over at its first try after a killed leader’s Lease has run out, and repairs what was deleted meanwhile',
    scenario(async (s) => {
      const leader = await s.start({}, SHORT);
      const relay = await s.httpRelay();
      const next = await standby(s, relay.url);
      await leader.stop('SIGKILL');
      const last = await specOf(s);
      const earlier = relay.exchanges.length;
      await s.deleteStrategy();

      await untilLeading(next);
      const tries = relay.exchanges.slice(earlier).filter(isLease);
      const reads = tries.slice(
        0,
        tries.findIndex(({ method }) => method === 'PUT'),
      );
      // By its second read it has seen the last renewal. Of the reads that come a whole Lease later, the first wins.
      expect(reads.filter(({ at }) => at > reads[1]?.at + LEASE_MS).length).toBeLessThanOrEqual(1);
      expect(await handoverTime(s, Date.parse(last.renewTime))).toBeGreaterThanOrEqual(LEASE_MS);
      expect((await specOf(s)).leaseTransitions).toBe((last.leaseTransitions ?? 0) + 1);
      await s.expectRepairedOnce(next);
    }),
  );

  test.concurrent(
    'a leader that was frozen past its Lease writes nothing when it wakes, and ends',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const frozen = await s.start({ server: relay.url }, SHORT);
      // Frozen at the worst moment: it has sent the reads that confirm a force, and their answers await it.
      const reads = relay.intercept(
        ({ path }) => path === '/apis/strategy.backups.cozystack.io/v1alpha1',
        (read) => {
          frozen.signal('SIGSTOP');
          return read.forward();
        },
      );
      const next = await standby(s);
      await s.deleteStrategy();
      await eventually(() => reads.length > 0);
      relay.restore();
      await untilLeading(next);
      await s.expectRepairedOnce(next);

      const { holderIdentity } = await specOf(s);
      frozen.signal('SIGCONT');
      expect((await frozen.exited).code).toBe(1);
      expect(relay.exchanges.filter(({ method }) => method === 'PATCH')).toEqual([]);
      expect(await specOf(s)).toMatchObject({ holderIdentity });
    }),
  );

  test.concurrent(
    'a leader whose renewals hang ends before a standby may take over',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const leader = await s.start({ server: relay.url }, SHORT);
      const next = await standby(s);
      relay.intercept(isLease);

      expect((await leader.exited).code).toBe(1);
      const endedAt = Date.now();
      await untilLeading(next);
      expect(await handoverTime(s, endedAt)).toBeGreaterThan(0);
      await s.untilSatisfied(next);
      await s.expectNoForce();
    }),
  );

  test.concurrent(
    'a foreign holder is respected while it renews, however wrong its clock',
    scenario(async (s) => {
      const renew = () =>
        s.cluster.api.apply(
          leaseOf(s, {
            spec: {
              holderIdentity: 'other',
              leaseDurationSeconds: 6,
              renewTime: microTime(Date.now() - 3_600_000),
            },
          }),
        );
      await renew();
      await s.deleteStrategy();
      const controller = s.launch({}, ELECT);
      await consistently(
        async () => {
          expect((await specOf(s)).holderIdentity).toBe('other');
          await renew();
        },
        { duration: 10_000, interval: 400 },
      );
      await s.expectNoForce(0);

      await s.expectRepairedOnce(controller);
    }),
  );

  for (const [flaw, spec] of Object.entries<Json>({
    'no spec': undefined,
    'a holder, but no times': { holderIdentity: 'other' },
    'a dead holder whose clock was a year ahead': {
      holderIdentity: 'other',
      leaseDurationSeconds: 1,
      renewTime: microTime(Date.now() + 365 * 86_400_000),
    },
  })) {
    test.concurrent(
      `a Lease with ${flaw} is taken over, and keeps its labels`,
      scenario(async (s) => {
        const labels = { team: 'sre' };
        await s.cluster.api.apply(leaseOf(s, { metadata: { labels }, spec }));
        const waitsItOut = spec && !spec.leaseDurationSeconds;
        await s.start({}, waitsItOut ? SHORT : ELECT);
        expect(await s.cluster.api.get(leaseOf(s))).toMatchObject({
          metadata: { labels },
          spec: {
            holderIdentity: expect.not.stringMatching(/^(other)?$/),
            leaseDurationSeconds: waitsItOut ? LEASE_MS / 1000 : 15,
          },
        });
      }),
    );
  }

  test.concurrent(
    'a standby is Ready, reads only the Lease, exports no gate’s series and forces nothing',
    scenario(async (s) => {
      await s.cluster.api.apply(
        leaseOf(s, {
          spec: { holderIdentity: 'other', leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) },
        }),
      );
      const relay = await s.httpRelay();
      const controller = await standby(s, relay.url);
      await s.deleteStrategy();
      await s.expectNoForce(1500);

      const { samples } = await controller.metrics();
      expect(samples.filter(({ name, labels }) => 'gate' in labels || name.startsWith('cozystack_'))).toEqual(
        [],
      );
      expect(relay.exchanges.filter((exchange) => !isLease(exchange) || exchange.method !== 'GET')).toEqual(
        [],
      );
      expect((await controller.stop()).code).toBe(0);
      expect((await specOf(s)).holderIdentity).toBe('other');
    }),
  );

  test.concurrent(
    'SIGTERM releases the Lease, and the handover patches no healthy release (Reloader#1089)',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const leader = await s.start({ server: relay.url }, ELECT);
      const next = await standby(s, relay.url);
      const { holderIdentity: first } = await specOf(s);
      expect((await leader.stop()).code).toBe(0);

      await s.untilSatisfied(next);
      const holders = relay.exchanges
        .filter((exchange) => isLease(exchange) && exchange.method !== 'GET')
        .map(({ body }) => JSON.parse(body).spec.holderIdentity);
      expect([...new Set(holders)]).toEqual([first, '', (await specOf(s)).holderIdentity]);
      expect((await next.stop()).code).toBe(0);
      expect((await specOf(s)).holderIdentity ?? '').toBe('');
      expect(relay.exchanges.filter(({ method }) => method === 'PATCH')).toEqual([]);
    }),
  );

  test.concurrent(
    'a leader whose Lease is taken ends, and leaves it to the new holder',
    scenario(async (s) => {
      const leader = await s.start({}, ELECT);
      await s.cluster.api.patch(leaseOf(s), {
        spec: { holderIdentity: 'other', renewTime: microTime(Date.now()) },
      });

      expect((await leader.exited).code).toBe(1);
      expect(leader.logs({ level: 'error', msg: /Lease/ })).toHaveLength(1);
      expect((await specOf(s)).holderIdentity).toBe('other');
    }),
  );

  test.concurrent(
    'a leader keeps its Lease through a lost answer and a deletion',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const leader = await s.start({ server: relay.url }, ELECT);
      const { holderIdentity } = await specOf(s);
      const lost = relay.intercept(
        (exchange) => isLease(exchange) && exchange.method === 'PUT',
        async (renewal) => {
          relay.restore();
          await renewal.deliver();
          renewal.reset();
        },
      );
      await eventually(() => lost[0]?.status === 200);
      const { renewTime } = await specOf(s);
      await eventually(async () => (await specOf(s)).renewTime !== renewTime);
      await s.cluster.api.delete(leaseOf(s));

      await eventually(async () => expect(await specOf(s)).toMatchObject({ holderIdentity }));
      await s.deleteStrategy();
      await s.expectRepairedOnce(leader);
    }),
  );

  test.concurrent(
    'of replicas that race for a new Lease, one leads',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const claims = relay.intercept((exchange) => isLease(exchange) && exchange.method === 'POST');
      const replicas = [1, 2].map(() => s.launch({ server: relay.url }, ELECT));
      await eventually(() => claims.filter(({ open }) => open).length === 2);
      relay.restore();
      await Promise.all(claims.filter(({ open }) => open).map((claim) => claim.forward()));
      await Promise.all(replicas.map((replica) => replica.ready()));
      await sleep(1000);

      expect((await Promise.all(replicas.map(leads))).sort()).toEqual([false, true]);
    }),
  );

  test.concurrent(
    'a failover during a force follows that force, and sends no other',
    scenario(
      async (s) => {
        const leader = await s.start({}, ELECT);
        const next = await standby(s);
        const upgrade = s.flux.standIn.pauseAt(s.story.objectsRelease, 'taken');
        await s.deleteStrategy();
        await upgrade.reached;
        await leader.stop();
        await next.logged({ reason: 'Forcing' }).finally(upgrade.resume);

        await s.expectRepairedOnce(next);
        expect(await next.metric('rendergate_forces_total')).toBe(0);
      },
      { helm: true },
    ),
  );
});

describe('a controller is killed, and its successor leaves it at one force', () => {
  for (const [step, isStep, delivered] of [
    ['during the live reads', ({ path }: Exchange) => path.includes('/cnpgs/'), false],
    ['before its patch arrives', isForce, false],
    ['before its patch is answered', isForce, true],
    [
      'before it records the outcome',
      (exchange: Exchange) => exchange.method === 'PATCH' && !isForce(exchange),
      false,
    ],
  ] as const) {
    test.concurrent(
      step,
      scenario(
        async (s) => {
          const relay = await s.httpRelay();
          const controller = await s.start({ server: relay.url });
          const held = relay.intercept(isStep);
          await s.deleteStrategy();
          await eventually(() => held.length > 0);
          await controller.stop('SIGKILL');
          if (delivered) expect((await held[0]!.deliver()).statusCode).toBe(200);

          await s.expectRepairedOnce(s.launch());
        },
        { helm: true },
      ),
    );
  }

  // Before Flux has taken the token, with the objects back but no status yet, and with only the token left to record.
  for (const step of ['reconciling', 'applied', 'settled'] as const) {
    test.concurrent(
      `at Flux’s step "${step}"`,
      scenario(
        async (s) => {
          const controller = await s.start();
          const upgrade = s.flux.standIn.pauseAt(s.story.objectsRelease, step);
          await s.deleteStrategy();
          await upgrade.reached;
          await controller.stop('SIGKILL');
          const next = s.launch();
          await next
            .ready()
            .then(() => sleep(1500))
            .finally(upgrade.resume);

          await s.expectRepairedOnce(next);
        },
        { helm: true },
      ),
    );
  }
});
