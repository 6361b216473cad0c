import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { configMap, deployment, hook, secret, thing, World, type Chart } from '../world.js';

const sum = (text = '') => createHash('sha256').update(text).digest('base64url').slice(0, 5);
const withChecksum = (text: string) => deployment('web', {}, { sum: sum(text) });
const RESTART = ['Change Deployment/web spec.template.metadata.annotations.sum'];
const INPUT = configMap('input', { value: 'one' });

/** As an `include` does, each use generates a token of its own while the Secret is absent. */
const TWO_TOKENS: Chart = ({ data, randAlphaNum }) => {
  const token = () => data('Secret', 'own').token ?? randAlphaNum();
  return [secret('own', { token: token() }), withChecksum(token() + data('ConfigMap', 'input').value)];
};

describe('a checksum of a token that the install generated', () => {
  test('is no reason to force, however it looks, until someone rotates the token', async () => {
    const world = await World.install(TWO_TOKENS, [INPUT]);
    expect([(await world.trace()).state, world.renders]).toEqual(['fresh', 4]);
    world.patch(secret('own'), { data: { token: btoa('rotated') } });
    expect(await world.trace()).toMatchObject({ summary: RESTART, holds: [] });
    expect((await (await world.upgrade()).trace()).state).toBe('fresh');
  });

  test('is none after an upgrade that generated the token again', async () => {
    const world = (await World.install(TWO_TOKENS, [INPUT])).delete(secret('own'));
    expect((await (await world.upgrade()).trace()).state).toBe('fresh');
  });

  test('follows an input that it covers too, if the old input is known or the token is older than the revision', async () => {
    const world = await World.install(TWO_TOKENS, [INPUT]);
    const baseline = await world.trace();
    expect(
      (await world.put(configMap('input', { value: 'one', unused: 'x' })).trace({ baseline })).state,
    ).toBe('fresh');
    expect((await world.put(configMap('input', { value: 'two' })).trace({ baseline })).summary).toEqual(
      RESTART,
    );
    expect((await (await world.upgrade()).put(INPUT).trace()).summary).toEqual(RESTART);
  });

  test('follows an input at once where the chart generates the token only once', async () => {
    const world = await World.install(
      ({ data, randAlphaNum }) => {
        const { token = randAlphaNum() } = data('Secret', 'own');
        return [secret('own', { token }), withChecksum(token + data('ConfigMap', 'input').value)];
      },
      [INPUT],
    );
    expect((await world.put(configMap('input', { value: 'two' })).trace()).summary).toEqual(RESTART);
  });

  test('is no reason to force if a hook holds the token', async () => {
    const world = await World.install(({ data, randAlphaNum }) => {
      const token = () => data('Secret', 'own').token ?? randAlphaNum();
      return [hook(secret('own', { token: token() }), 'pre-install'), withChecksum(token())];
    });
    expect((await world.trace()).state).toBe('fresh');
  });
});

test.each([
  ['a Secret', (token: string) => secret('copy', { token })],
  ['a variable', (token: string) => deployment('web', { env: [{ value: `token=${token}` }] })],
])('a copy of the token in %s, which the install generated apart, is forced', async (_, copy) => {
  const world = await World.install(({ data, randAlphaNum }) => {
    const token = () => data('Secret', 'own').token ?? randAlphaNum();
    return [secret('own', { token: token() }), copy(token())];
  });
  expect((await world.trace()).state).toBe('stale');
});

test('a checksum of a looked-up object of its own restarts no pod after the install, but does after a change', async () => {
  const world = await World.install(
    ({ data }) => [
      configMap('own', data('ConfigMap', 'input')),
      withChecksum(data('ConfigMap', 'own').value),
    ],
    [INPUT],
  );
  expect((await world.trace()).state).toBe('fresh');
  await world.put(configMap('input', { value: 'two' })).upgrade();
  expect((await world.trace()).summary).toEqual(RESTART);
});

test('a chart that reads from its Deployment which version it leaves is in sync after its install', async () => {
  const world = await World.install(({ get }) => [
    deployment('web', { from: get('apps/v1/Deployment', 'web') ? '1' : 'none' }),
  ]);
  expect((await world.trace()).state).toBe('fresh');
});

test("a chart is forced when its Service gets a load balancer's address", async () => {
  const LB = thing('v1/Service', 'lb');
  const world = await World.install(({ get }) => {
    const address = get('v1/Service', 'lb')?.status?.ip ?? 'none';
    return [LB, configMap('dns', { address }), withChecksum(address)];
  });
  expect(await world.patch(LB, { status: { ip: '127.77.255.1' } }).trace()).toMatchObject({
    summary: ['Change ConfigMap/dns data.address', ...RESTART],
    holds: [],
  });
});

test('a chart that copies its own Job is in sync when that expires, and still follows its input', async () => {
  const JOB = thing('batch/v1/Job', 'setup', { spec: { image: 'a' } });
  const world = await World.install(
    ({ get, data }) => [
      { ...JOB, spec: get('batch/v1/Job', 'setup')?.spec ?? JOB.spec },
      configMap('output', data('ConfigMap', 'input')),
    ],
    [INPUT],
  );
  await world.patch(JOB, { spec: { backoffLimit: 6 } }).upgrade();
  const baseline = await world.trace();
  expect((await world.delete(JOB).trace({ baseline })).state).toBe('fresh');
  world.put(configMap('input', { value: 'two' }));
  for (const known of [{ baseline }, {}])
    expect(await world.trace(known)).toMatchObject({
      summary: ['Change ConfigMap/output data.value'],
      holds: [],
    });
});
