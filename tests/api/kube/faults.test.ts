import { describe, expect, test } from '@jest/globals';
import { EVENT, object, CONFIG_MAP } from '../../support/api.js';
import { SECRETS } from '../../support/backup-story.js';
import { ALL_RIGHTS, READ_ONLY } from '../../support/cluster.js';
import { installCrds, removeCrd, STRATEGIES } from '../../support/crds.js';
import { eventually, sleep } from '../../support/eventually.js';
import { isForce, scenarios, type Scenario } from '../../support/fault-scenario.js';
import type { Exchange } from '../../support/relay-http.js';
import { LEDGER } from '../../support/releases.js';
import type { Controller } from '../../support/rendergate.js';

// Secrets are watched straight from etcd, so that a compaction reaches their watches.
const scenario = scenarios({ apiServerFlags: ['--watch-cache-sizes=secrets#0'] });

const PROTOCOLS = ['HTTP/2', 'HTTP/1.1'] as const;
/** The resource of the strategy that `deleteStrategy` deletes. */
const STRATEGY = '/cnpgs';

const status = (code: number, reason: string, fields = {}) => ({
  apiVersion: 'v1',
  kind: 'Status',
  status: 'Failure',
  code,
  reason,
  ...fields,
});
const gaps = (exchanges: Exchange[]) => exchanges.slice(1).map(({ at }, index) => at - exchanges[index]!.at);

async function untilNoticed(controller: Controller): Promise<void> {
  await eventually(
    async () => (await controller.metric('rendergate_watch_restarts_total', { reason: 'ApiError' }))! > 0,
  );
}

async function askEtcd({ cluster }: Scenario, method: string, body: object): Promise<unknown> {
  const response = await fetch(`${cluster.etcdUrl}/v3/kv/${method}`, {
    method: 'POST',
    body: JSON.stringify(body),
  });
  expect(response.status).toBe(200);
  return response.json();
}

describe('a deletion during a fault is repaired after it, exactly once', () => {
  test.concurrent(
    'the connection goes silent, and pings find it (javascript#958)',
    scenario(async (s) => {
      const relay = await s.tcpRelay();
      const controller = await s.start({ server: relay.url }, { timings: { pingMs: 1000 } });
      relay.silence();
      await s.deleteStrategy();
      await relay.restore();

      await untilNoticed(controller);
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'HTTP/1.1 watches go silent, and their deadline finds it (javascript#958)',
    scenario(async (s) => {
      const relay = await s.httpRelay({ protocol: 'HTTP/1.1' });
      const controller = await s.start(
        { server: relay.url },
        { timings: { unpingedWatchMs: 2000, watchGraceMs: 1000 } },
      );
      for (const watch of relay.watches()) watch.mute();
      await s.deleteStrategy();

      await untilNoticed(controller);
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'the server is silent from the start',
    scenario(async (s) => {
      const relay = await s.tcpRelay();
      relay.silence();
      const controller = s.launch({ server: relay.url }, { timings: { answerMs: 2000 } });
      await eventually(() => relay.accepted > 0);
      await s.deleteStrategy();
      await relay.restore();

      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'the server drops every connection, which brings backoff and no flood (javascript#1933)',
    scenario(async (s) => {
      const relay = await s.tcpRelay();
      const controller = await s.start({ server: relay.url });
      const watches = (await controller.metric('rendergate_watches'))!;
      relay.drop();
      await s.deleteStrategy();
      await s.untilUnknown(controller);
      await s.expectNoForce(2000);

      const [before, since] = [relay.accepted, performance.now()];
      await s.expectNoForce(2000);
      // The backoff has grown to between 1 and 2 s by now.
      const seconds = (performance.now() - since) / 1000;
      expect(relay.accepted - before).toBeLessThanOrEqual(watches * seconds);
      await relay.restore();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'the server ends every watch at once, which brings backoff and no flood (javascript#1933)',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      const ended = relay.intercept(
        ({ isWatch }) => isWatch,
        (watch) => watch.respond(200, ''),
      );
      for (const watch of relay.watches()) watch.end();
      const tries = () => ended.filter(({ path }) => path.includes(STRATEGY));
      await eventually(() => tries().length >= 5);
      await s.expectNoForce(0);
      await s.deleteStrategy();

      expect(tries()[4]!.at - tries()[0]!.at).toBeGreaterThan(1000);
      relay.restore();
      await s.expectRepairedOnce(controller);
    }),
  );

  for (const protocol of PROTOCOLS) {
    test.concurrent(
      `a live read hangs, over ${protocol}`,
      scenario(async (s) => {
        const relay = await s.httpRelay({ protocol });
        const controller = await s.start({ server: relay.url }, { timings: { answerMs: 3000 } });
        const hung = relay.intercept(({ path }) => path.includes(`${STRATEGY}/`));
        await s.deleteStrategy();
        await eventually(() => hung.length > 0);
        relay.restore();

        await s.expectNoForce();
        await s.expectRepairedOnce(controller);
        expect(hung[0]!.open).toBe(false);
      }),
    );
  }

  test.concurrent(
    'a list stops in the middle of its body',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url }, { timings: { answerMs: 2000 } });
      const stalled = relay.intercept(
        ({ path, isWatch }) => path.includes(`${STRATEGY}?`) && !isWatch,
        (list) => {
          list.begin(200);
          list.write('{"kind":"CNPGList","items":[');
          relay.restore();
        },
      );
      relay.watches(STRATEGY)[0]!.mute().write('garbage\n');
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      expect(stalled.map(({ open }) => open)).toEqual([false]);
    }),
  );

  test.concurrent(
    'the connection is reset, with the event on its way',
    scenario(async (s) => {
      const relay = await s.tcpRelay();
      const controller = await s.start({ server: relay.url });
      relay.silence();
      await s.deleteStrategy();
      await relay.restore();
      relay.reset();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'connections are refused, and the probes stay healthy',
    scenario(async (s) => {
      const relay = await s.tcpRelay();
      const controller = await s.start({ server: relay.url });
      relay.refuse();
      await s.deleteStrategy();

      await controller.logged({ standing: 'unknown', msg: /ECONNREFUSED/ });
      expect(
        await controller.metric('rendergate_targets_by_standing', { standing: 'unknown' }),
      ).toBeGreaterThan(0);
      expect(await controller.metric('cozystack_backup_default_objects_check_errors_total')).toBeGreaterThan(
        0,
      );
      expect((await fetch(`${await controller.url('probes')}/healthz`)).status).toBe(200);
      await relay.restore();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'the server sends GOAWAY, and the watches move without a fault',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url }, { timings: { pingMs: 2000 } });
      const old = relay.watches();
      relay.goAway();
      await s.deleteStrategy();
      await s.expectRepairedOnce(controller);

      await eventually(() => old.every(({ open }) => !open) && relay.watches().length >= old.length);
      expect(await controller.metric('rendergate_watch_restarts_total', { reason: 'ApiError' })).toBe(0);
    }),
  );

  test.concurrent(
    'lists and patches get 429, and wait for Retry-After',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      const tooMany = (exchange: Exchange) =>
        exchange.respond(429, status(429, 'TooManyRequests'), { 'retry-after': '1' });
      const lists = relay.intercept(({ path }) => path.includes(STRATEGY), tooMany);
      relay.watches(STRATEGY)[0]!.end();
      await s.deleteStrategy();
      await eventually(() => lists.length >= 2);
      const patches = relay.intercept(isForce, tooMany);
      await eventually(() => patches.length >= 2);
      relay.restore();

      await s.expectRepairedOnce(controller);
      expect(Math.min(...gaps(lists), ...gaps(patches))).toBeGreaterThan(950);
    }),
  );

  for (const [answer, code, body] of [
    ['500', 500, status(500, 'InternalError')],
    ['a proxy’s 502 page', 502, '<h1>Bad Gateway</h1>'],
    ['a proxy’s 404 page', 404, '<h1>Not Found</h1>'],
    ['200 with a login page', 200, '<h1>Sign in</h1>'],
    ['200 with an empty object', 200, {}],
  ] as const) {
    test.concurrent(
      `all of /apis answers ${answer}, which is neither healthy nor missing`,
      scenario(async (s) => {
        const relay = await s.httpRelay();
        const controller = await s.start({ server: relay.url });
        const seen = controller.logs().length;
        relay.intercept(
          ({ path }) => path.startsWith('/apis'),
          (exchange) => exchange.respond(code, body),
        );
        for (const watch of relay.watches(STRATEGY)) watch.end();
        await s.deleteStrategy();
        await s.expectNoForce(2000);

        await eventually(async () =>
          expect(await controller.metric('rendergate_targets_by_standing', { standing: 'unknown' })).toBe(1),
        );
        expect(
          controller
            .logs()
            .slice(seen)
            .filter(({ standing }) => standing === 'stale' || standing === 'held'),
        ).toEqual([]);
        relay.restore();
        await s.expectRepairedOnce(controller);
      }),
    );
  }

  for (const [fault, spoil] of Object.entries<(watch: Exchange) => void>({
    truncated: (watch) => watch.end('{"type":"DELETED","object":{"metadata":{"na'),
    garbled: (watch) => watch.write('{"type":"DELETED","object":\u0000}\n'),
    'an in-stream error': (watch) =>
      watch.write(`${JSON.stringify({ type: 'ERROR', object: status(504, 'Timeout') })}\n`),
  })) {
    test.concurrent(
      `the event is ${fault}`,
      scenario(async (s) => {
        const relay = await s.httpRelay();
        const controller = await s.start({ server: relay.url });
        const watch = relay.watches(STRATEGY)[0]!.mute();
        await s.deleteStrategy();
        spoil(watch);

        await s.expectRepairedOnce(controller);
        expect(await controller.metric('rendergate_watch_restarts_total', { reason: 'ApiError' })).toBe(1);
      }),
    );
  }

  test.concurrent(
    'a watch tells of a deletion that never happened, and live reads refuse the force',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      const event = { type: 'DELETED', object: await s.cluster.api.get(s.story.strategies[0]) };
      relay.watches(STRATEGY)[0]!.write(`${JSON.stringify(event)}\n`);
      await controller.logged({ standing: 'stale' });
      await s.expectNoForce(2000);

      await s.deleteStrategy();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'a force takes one round of reads, without its target, and one patch',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      const reads = relay.intercept(({ method, isWatch }) => method === 'GET' && !isWatch);
      await s.deleteStrategy();
      // The source Secret, the claim, the class and its objects, the Namespace, and discovery.
      await eventually(() => reads.length === s.story.objects.length + 5);
      const late = relay.intercept(({ method, isWatch }) => method === 'GET' && !isWatch);
      for (const read of reads) await read.forward();
      await eventually(() => late.length > 0 || relay.exchanges.some(isForce));
      expect(late.map(({ path }) => path)).toEqual([]);
      relay.restore();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'the patch is applied, but its answer and its watch event are lost',
    scenario(
      async (s) => {
        const relay = await s.httpRelay();
        const controller = await s.start({ server: relay.url });
        relay.intercept(isForce, async (patch) => {
          for (const watch of relay.watches()) watch.mute();
          await patch.deliver();
          patch.reset();
        });
        await s.deleteStrategy();
        await eventually(async () => (await s.flux.revision(s.story.objectsRelease)) === 2);
        await sleep(1000);
        for (const watch of relay.watches()) watch.end();

        await s.expectRepairedOnce(controller);
        expect(relay.exchanges.filter(isForce)).toHaveLength(1);
        expect(await controller.metric('rendergate_forces_total')).toBe(1);
      },
      { helm: true },
    ),
  );

  test.concurrent(
    'a patch that was given up arrives after its retry',
    scenario(
      async (s) => {
        const relay = await s.httpRelay();
        const controller = await s.start({ server: relay.url });
        const late = relay.intercept(isForce, (patch) => {
          relay.restore();
          patch.reset();
        });
        await s.deleteStrategy();
        await s.expectRepairedOnce(controller);

        expect((await late[0]!.deliver()).statusCode).toBe(409);
      },
      { helm: true },
    ),
  );

  test.concurrent(
    'the patch is denied by answers that echo secrets, which spend no throttle and reach no output',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start(
        { server: relay.url },
        { args: ['--force-burst=1', '--log-level=debug'] },
      );
      const message = `denied: ${JSON.stringify(SECRETS)}`;
      const denials = [
        status(422, 'Invalid', { message, details: { causes: [{ field: 'spec.values', message }] } }),
        // A webhook chooses its own code, reason and details.
        status(400, message, { message, details: { causes: [{ field: message }] } }),
        status(403, 'Forbidden', { message }),
      ];
      let output = '';
      const denied = relay.intercept(isForce, async (patch) => {
        for (const path of ['/', '/metrics'])
          output += await (await fetch((await controller.url('metrics')) + path)).text();
        const denial = denials[denied.length - 1];
        return denial ? patch.respond(denial.code, denial) : patch.forward();
      });
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      expect(controller.logs({ reason: 'ForceRejected', msg: /422 Invalid \(spec\.values\)/ })).not.toEqual(
        [],
      );
      output += JSON.stringify(await s.cluster.api.list(EVENT, { namespace: s.name }));
      output += (await s.cluster.api.get(s.story.objectsRelease)).metadata.annotations[LEDGER];
      for (const secret of Object.values(SECRETS)) expect(output).not.toContain(secret);
    }),
  );

  test.concurrent(
    'the rights to read, and then to patch, are revoked and restored',
    scenario(async (s) => {
      const account = await s.cluster.account(`${s.name}/rendergate`, ALL_RIGHTS);
      const relay = await s.tcpRelay();
      const controller = await s.start({ server: relay.url, token: account.token });
      await account.grant([]);
      // The API server checks rights only when a watch begins.
      relay.reset();
      await s.untilUnknown(controller, 'Forbidden');
      await s.deleteStrategy();

      await account.grant(READ_ONLY);
      await controller.logged({ standing: 'held', msg: /helmreleases.*verbs: \[patch]/ });
      await s.expectNoForce();
      await account.grant(ALL_RIGHTS);
      await s.expectRepairedOnce(controller);
    }),
  );
});

describe('Namespaces, which could freeze a target,', () => {
  const isOfNamespaces = ({ path }: Exchange) => /^\/api\/v1\/namespaces(\/[^/]+|\?.*)$/.test(path);

  test.concurrent(
    'are watched before they matter, so that a repair only gets them',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      expect(relay.watches().filter(isOfNamespaces)).not.toEqual([]);
      const before = relay.exchanges.length;
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      const since = relay.exchanges.slice(before).filter(isOfNamespaces);
      expect(new Set(since.map(({ path }) => path))).toEqual(new Set([`/api/v1/namespaces/${s.name}`]));
    }),
  );
});

// These harm the whole cluster, so they run one at a time.
describe('a deletion during a fault of the cluster is repaired after it, exactly once', () => {
  test(
    'the version to watch from has been compacted, which is a 410',
    scenario(async (s) => {
      const { api } = s.cluster;
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      // Only a watch that has lasted is renewed without a new list.
      await sleep(1500);
      const renewals = relay.intercept(({ isWatch }) => isWatch);
      for (const watch of relay.watches(s.story.sourceSecret.metadata.name)) watch.end();
      await eventually(() => renewals.length > 0);
      await api.delete(s.story.sourceSecret);
      const { metadata } = await api.apply(object(CONFIG_MAP, `${s.name}/later`));
      await askEtcd(s, 'compaction', { revision: metadata.resourceVersion, physical: true });
      relay.restore();
      await renewals[0]!.forward();

      await s.expectRepairedOnce(controller, s.story.credentialsRelease);
      expect(await controller.metric('rendergate_watch_restarts_total', { reason: 'Expired' })).toBe(1);
    }),
  );

  test(
    'a CRD is removed, which forces nothing, and is added again',
    scenario(async (s) => {
      const controller = await s.start();
      await removeCrd(s.cluster.api, STRATEGIES.MongoDB);
      try {
        await controller.logged({ standing: 'in sync', msg: /not served: MongoDB/ });
        await s.expectNoForce();
      } finally {
        await installCrds(s.cluster.api, [STRATEGIES.MongoDB]);
      }
      await s.expectRepairedOnce(controller);
    }),
  );

  test(
    'the API server is killed and restarted',
    scenario(
      async (s) => {
        const controller = await s.start();
        // Helm itself may fail on a server that is still starting.
        await s.flux.detach(s.story.objectsRelease);
        await s.cluster.stopApiServer();
        try {
          await s.untilUnknown(controller);
          const key = `/registry/strategy.backups.cozystack.io${STRATEGY}/${s.story.strategies[0].metadata.name}`;
          expect(await askEtcd(s, 'deleterange', { key: btoa(key) })).toMatchObject({ deleted: '1' });
        } finally {
          await s.cluster.startApiServer();
        }
        await s.flux.attach(s.story.objectsRelease);

        await s.expectRepairedOnce(controller);
      },
      { helm: true },
    ),
  );
});
