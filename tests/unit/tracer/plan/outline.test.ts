import { expect, test } from '@jest/globals';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import { verdictOf } from '../../../../src/domain/trace/verdict.js';
import { checkForce, outlineOf } from '../../../../src/tracer/plan/outline.js';
import type { Json } from '../../../support/api.js';
import { configMap, secret, World, type Chart } from '../world.js';

const FIRST = { a: '1', b: '1', old: 'yes' };
const hook = (name: string) => configMap(name, {}, { annotations: { 'helm.sh/hook': 'pre-upgrade' } });
const CHART: Chart = ({ data, randAlphaNum, revision }) => {
  const input = data('ConfigMap', 'input');
  return [
    configMap('output', { a: input.a, b: input.b ?? 'none' }),
    secret('own', { password: data('Secret', 'own').password ?? randAlphaNum() }),
    configMap('noise', { id: randAlphaNum(), [randAlphaNum()]: 'x', revision: String(revision) }),
    { ...configMap(`random-${randAlphaNum()}`), kind: 'Endpoints' },
    hook(`hook-${randAlphaNum()}`),
    input.old === 'yes' && configMap('old'),
    input.new === 'yes' && configMap('new'),
    input.hook && hook('migrate'),
  ];
};
const input = (data: Json) => (world: World) => world.put(configMap('input', { ...FIRST, ...data }));

test.each<[string, Json, (world: World) => unknown, string[]?, boolean?]>([
  ['nothing changes', { a: '2' }, () => {}],
  ['a field of the plan gets a later value', { a: '2' }, input({ a: '3' })],
  ["Flux's Helm keeps a last newline that ours drops", { a: '2' }, input({ a: '2', b: '1\n' })],
  ['another field changes', { a: '2' }, input({ a: '2', b: '2' }), ['output'], false],
  ['an object is added', { a: '2' }, input({ a: '2', new: 'yes' }), ['new'], false],
  ['a planned object is not added', { new: 'yes' }, input({ new: 'no' }), ['new'], false],
  ['an object is removed', { a: '2' }, input({ a: '2', old: 'no' }), ['old'], true],
  [
    'a hook is switched on',
    { a: '2' },
    input({ a: '2', hook: 'yes' }),
    [expect.stringMatching(/^hook-/), 'migrate'],
    true,
  ],
  ['a key is lost', { a: '2' }, input({ a: '2', b: undefined }), ['output'], true],
  ['a kept Secret is deleted', { a: '2' }, (world) => world.delete(secret('own')), ['own'], true],
])('if between the force and its upgrade %s', async (_, planned, meanwhile, ...[objects, wouldBeHeld]) => {
  const world = await World.install(CHART, [configMap('input', FIRST)]);
  const baseline: Json = await input(planned)(world).trace();
  const outline = outlineOf(baseline.conclusion, baseline.upgrade.renders, world.subject());
  expect(JSON.stringify(outline.writes)).not.toMatch(/output|data/);
  const before = world.stored;
  meanwhile(world);
  await world.upgrade();

  const subject = world.subject({ baseline, previous: async () => before, parse: async () => world.stored });
  const { inputs } = await world.trace(subject);
  const deviation = await checkForce(outline, { revision: 2 } as Json, subject, inputs);
  const { mismatch } = verdictOf({} as Json, { state: 'fresh', unserved: [] }, DEFAULT_POLICY, [], deviation);
  expect([mismatch?.objects.map(({ name }) => name), mismatch?.wouldBeHeld]).toEqual([objects, wouldBeHeld]);
});
