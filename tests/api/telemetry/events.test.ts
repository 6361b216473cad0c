import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import type { Json } from '../../support/api.js';
import { READ_ONLY } from '../../support/cluster.js';
import { consistently, eventually } from '../../support/eventually.js';
import { freePort } from '../../support/ports.js';
import { PAUSE } from '../../support/releases.js';
import { expectNoSecrets, useStage, type Scene } from '../../support/scenes.js';

const stage = useStage();

let stopReceiver: (() => void) | undefined;
afterEach(() => stopReceiver?.());

/** Plays notification-controller. */
async function receiver(respond: (response: ServerResponse) => void) {
  const posts: Json[] = [];
  const server = createServer(async (request, response) => {
    posts.push({ method: request.method, ...JSON.parse(await text(request)) });
    respond(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stopReceiver = () => server.close().closeAllConnections();
  return { posts, flag: `--events-addr=http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

async function expectEvents(scene: Scene, wanted: string[]): Promise<void> {
  const probe = async () =>
    expect((await scene.events()).map(({ type, reason }) => `${type} ${reason}`)).toEqual(wanted);
  await eventually(probe);
  await consistently(probe);
}

test('a force and its outcome are one Event each, on the release', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.run(['--tick=100ms']);
  await scene.deleteAndAwaitRepair();
  await expectEvents(scene, ['Normal Forced', 'Normal Repaired']);

  const { apiVersion, kind, metadata } = await stage.api.get(scene.objectsRelease);
  expect((await scene.events())[0]).toMatchObject({
    involvedObject: {
      apiVersion,
      kind,
      namespace: metadata.namespace,
      name: metadata.name,
      uid: metadata.uid,
    },
    message: expect.stringContaining(scene.strategies[0].metadata.name),
  });
  expect(await scene.events(scene.credentialsRelease)).toEqual([]);
});

test('a hold is one Event however long it lasts, and a different hold is another', async () => {
  const scene = await stage.scene().byHand({ suspend: true });
  await stage.api.delete(scene.strategies[0]);
  await scene.run(['--tick=100ms']);
  await scene.reports('Suspended', 1);
  await stage.api.annotate(scene.objectsRelease, { 'example.com/note': 'changes nothing' });
  await expectEvents(scene, ['Warning Suspended']);

  await stage.api.annotate(scene.objectsRelease, { [PAUSE]: 'true' });
  await eventually(async () =>
    expect((await scene.events()).map(({ reason }) => reason)).toEqual(['Suspended', 'Paused']),
  );
});

test("--events-addr posts the same in notification-controller's format", async () => {
  const { posts, flag } = await receiver((response) => response.writeHead(202).end());
  const scene = await stage.scene().installHealthy();
  await scene.breakUpgrades('render');
  await stage.api.delete(scene.strategies[0]);
  await scene.run([flag, '--tick=100ms']);
  await expectEvents(scene, ['Normal Forced', 'Warning ForceFailed']);

  const common = {
    method: 'POST',
    involvedObject: {
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      ...scene.objectsRelease.metadata,
    },
    timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
    reportingController: 'rendergate',
  };
  const [forced, failed] = await scene.events();
  expect(posts).toMatchObject([
    { ...common, severity: 'info', reason: 'Progressing', message: forced!.message },
    { ...common, severity: 'error', reason: 'ForceFailed', message: failed!.message },
  ]);
  expectNoSecrets(JSON.stringify(posts));
});

test.each<[string, () => Promise<string>]>([
  ['hangs', async () => (await receiver(() => {})).flag],
  ['answers 500', async () => (await receiver((response) => response.writeHead(500).end())).flag],
  ['is down', async () => `--events-addr=http://127.0.0.1:${await freePort()}/`],
])('a receiver that %s holds up neither repairs, Events nor the exit', async (_, start) => {
  const scene = await stage.scene().byHand();
  const controller = await scene.run([await start()]);
  for (const nth of [1, 2]) {
    await stage.api.delete(scene.strategies[nth]!);
    await scene.forced(nth);
    await scene.answer([scene.strategies[nth]!]);
    await scene.outcomes('repaired', nth);
  }
  await eventually(async () => expect(await scene.events()).toHaveLength(4));
  expect((await controller.stop()).code).toBe(0);
});

test('repairs need no right to create Events', async () => {
  const scene = await stage.scene().installHealthy();
  const patch = { apiGroups: ['helm.toolkit.fluxcd.io'], resources: ['helmreleases'], verbs: ['patch'] };
  const { kubeconfig } = await stage.cluster.account('default/mute', [...READ_ONLY, patch]);
  await scene.run([], { kubeconfig });
  await scene.deleteAndAwaitRepair();
  expect(await scene.events()).toEqual([]);
});
