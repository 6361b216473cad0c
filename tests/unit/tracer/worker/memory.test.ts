import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseRelease } from '../../../../src/domain/helm-release.js';
import { lookupsOf } from '../../../../src/domain/trace/finding.js';
import { bounded, parseMemory } from '../../../../src/tracer/inputs/memory.js';
import { withNamesMasked } from '../../../../src/tracer/plan/mask-names.js';
import { baselineCache } from '../../../../src/tracer/worker/baselines.js';
import { Cycles } from '../../../../src/tracer/worker/cycles.js';
import { History } from '../../../../src/tracer/worker/history.js';
import type { Json } from '../../../support/api.js';
import { configMap, secret, thing, World, type Chart } from '../world.js';

const DB = secret('db', { user: 'me', password: 'hunter2' });
const widget = (status: Json) => thing('v1/Widget', 'busy', { status });
const CHART: Chart = ({ data, get, list }) => [
  secret('copy', { password: data('Secret', 'db').password ?? 'changeme' }),
  configMap('output', {
    address: get('v1/Widget', 'busy')?.status.address ?? 'none',
    nodes: String(list('v1/Node').length),
  }),
];
const INPUTS = [DB, widget({ address: 'a', beat: 0 }), ...['a', 'b'].map((name) => thing('v1/Node', name))];

/** One process that traces the world. `stored` is what an earlier one left. */
function process(world: World, stored?: unknown, baselines = baselineCache()) {
  const object = (): Json => ({
    metadata: { uid: 'r', name: 'app' },
    status: { history: [{ version: world.revision }] },
  });
  const history = new History({ baselines, cycles: new Cycles(), identity: 'test' }, parseMemory(stored));
  const baseline = () => history.baselineOf(parseRelease(object()));
  const trace = async (now = 0) => {
    const subject = world.subject({ baseline: baseline() });
    subject.vocabulary.addTemplate(`{{ ${world.chart} }}`);
    const traced = await world.trace(subject);
    const whole: Json = {
      ...(await withNamesMasked(traced, subject, { sources: {}, request: {} } as Json)),
      basis: '',
      apiGroups: [],
      dependencies: [],
      objects: world.stored.objects.map(({ ref }: Json) => ({ ref, state: 'present' })),
      lookups: subject.answers.lookups,
      vocabulary: subject.vocabulary,
    };
    history.record(object(), whole, now, new Map());
    return { ...traced, conclusion: history.finding!.conclusion as Json };
  };
  return {
    history,
    baseline,
    trace,
    restart: () => process(world, JSON.parse(JSON.stringify(history.memory))),
  };
}

async function inSync() {
  const world = await World.install(CHART, INPUTS);
  const first = process(world);
  await first.trace();
  return { world, ...first };
}

test('the next process takes over a verdict of "in sync"', async () => {
  const { history } = (await inSync()).restart();
  expect(history.resume(new Map())).toBe(true);
  expect(history.finding).toMatchObject({ conclusion: { state: 'fresh' }, isRecalled: true });
});

test('an input that changes to no effect is not worth a write', async () => {
  const { world, history, trace } = await inSync();
  const writes = new Set([history.memory]);
  const steps = [
    widget({ address: 'a', beat: 1 }),
    widget({ address: 'a' }),
    secret('db', { user: 'me', password: 'hunter2', more: 'x' }),
    secret('db', { password: 'hunter2' }),
    DB,
    secret('db', { password: 'hunter2' }),
  ];
  const counts = [];
  for (const step of steps) {
    world.put(step);
    await trace();
    counts.push(writes.add(history.memory).size);
  }
  expect(counts).toEqual([1, 1, 1, 1, 1, 1]);
});

test.each<[string, (world: World) => unknown, Json]>([
  ['a hold', (world) => world.put(secret('db', { user: 'me' })), { harms: [{ code: 'FallBack' }] }],
  [
    'the start of a wait',
    (world) => world.delete(thing('v1/Node', 'b')).put(widget({ address: 'a', beat: 1 })),
    { harms: [], shrunkAt: 1000 },
  ],
])('%s survives a restart with its cause, and no value or key is stored', async (_, change, expected) => {
  const { world, history, trace, restart } = await inSync();
  change(world);
  const [before, after] = [await trace(1000), await restart().trace(2000)];
  expect(after.conclusion).toMatchObject({
    ...expected,
    id: before.conclusion.id,
    causes: before.conclusion.causes,
  });
  expect(JSON.stringify(history.memory)).not.toMatch(/hunter2|aHVudGVyMg|password/);
});

describe.each<[string, (password: string, isUpgrade: boolean) => Json]>([
  [
    'a hook',
    (password) => configMap('hook', { password }, { annotations: { 'helm.sh/hook': 'pre-upgrade' } }),
  ],
  [
    'a branch that only an upgrade takes',
    (password, IsUpgrade) => configMap('later', IsUpgrade ? { password } : {}),
  ],
])('a loss that shows only in %s', (what, object) => {
  const chart: Chart = ({ data, isUpgrade: IsUpgrade }) => [
    object(data('Secret', 'db').password ?? 'changeme', IsUpgrade),
    configMap('output', data('ConfigMap', 'input')),
  ];
  const whens = ['never', 'after the loss', ...(what === 'a hook' ? ['before the loss'] : [])];

  test.each(whens)('holds the next force, with a restart %s', async (when) => {
    const world = await World.install(chart, [DB]);
    let running = process(world);
    await running.trace();
    if (when === 'before the loss') running = running.restart();
    world.delete(DB);
    expect((await running.trace()).state).toBe(what === 'a hook' ? 'fresh' : 'stale');
    if (when === 'after the loss') running = running.restart();
    await running.trace();
    world.put(configMap('input', { value: 'one' }));
    expect((await running.trace()).holds).toContainEqual(expect.stringMatching(/^FallBack: .*Secret\/db/));
  });

  test('is forgotten if it changes nothing there either', async () => {
    const world = await World.install(chart, [DB]);
    const first = process(world);
    await first.trace();
    world.put(secret('db', { password: 'hunter2' }));
    await first.trace();
    world.put(configMap('input', { value: 'one' }));
    expect((await first.restart().trace()).holds).toEqual([]);
  });
});

test("a lookup that is named after a Secret's value is neither shown nor stored", async () => {
  const chart: Chart = ({ data }) => [
    configMap('output', data('ConfigMap', `for-${data('Secret', 'db').password}`)),
  ];
  const { history, trace } = process(await World.install(chart, [DB]));
  await trace();
  expect(lookupsOf(history.finding!).map(({ name }) => name)).toEqual(['db', 'for-*']);
  expect(JSON.stringify(history.memory)).not.toContain('hunter2');
});

test("an object that is named after a Secret's value is not stored", async () => {
  const chart: Chart = ({ data }) => [configMap(`for-${data('Secret', 'db').password}`)];
  const { history, trace } = process(await World.install(chart, [DB]));
  await trace();
  expect(history.memory).toMatchObject({ baseline: { revision: 1 }, inSync: undefined });
  expect(JSON.stringify(history.memory)).not.toContain('hunter2');
});

test('the baseline of another revision is none', async () => {
  const { world, restart } = await inSync();
  await world.upgrade();
  expect(restart().baseline()).toBeUndefined();
});

test('old content that does not fit is dropped, and a loss is held all the same', async () => {
  const world = await World.install(CHART, INPUTS);
  const { trace } = process(world, undefined, baselineCache(100));
  await trace();
  world.put(secret('db', { user: 'other' }));
  expect((await trace()).plan!.holds).toMatchObject([{ code: 'FallBack' }]);
});

test('what release 0.3.0 stored is read, less its lists of keys', async () => {
  const stored = {
    version: 1,
    baseline: {
      revision: 1,
      lookups: [
        {
          apiGroup: '',
          kind: 'Secret',
          namespace: 'shop',
          name: 'db',
          own: false,
          members: [['1thsuwt', '1:1j7um0d', 0]],
        },
        {
          apiGroup: '',
          kind: 'Widget',
          namespace: 'shop',
          name: 'busy',
          own: false,
          members: [['ar2lx6', '1:187bz6l', 1]],
        },
        {
          apiGroup: '',
          kind: 'Node',
          namespace: 'shop',
          own: false,
          members: [
            ['10pppa2', '1:1wd0wr1', 2],
            ['10fq3l3', '1:lqveql', 2],
          ],
        },
      ],
      fields: [{ 'data.user': 2, 'data.password': 2 }, { 'status.address': 2 }, {}],
    },
    shrunk: { losses: ['1yet8tj'], at: 1798372800000 },
    plans: [
      {
        planId: '3f9c01d27be4',
        revision: 1,
        writes: ['c2FtcGxlIG9u'],
        expected: [
          { action: 'Add', ref: { apiGroup: '', kind: 'ConfigMap', namespace: 'shop', name: 'new' } },
        ],
      },
    ],
    inSync: {
      tracer: 'test',
      apis: { groups: [], digest: '' },
      unserved: [],
      basis: 'r/0/1////false',
      objects: [],
      dependencies: [
        { apiGroup: '', kind: 'Secret', namespace: 'shop', name: 'db', version: '1:1j7um0d', found: 1 },
        { apiGroup: '', kind: 'Widget', namespace: 'shop', name: 'busy', version: '1:187bz6l', found: 1 },
        { apiGroup: '', kind: 'Node', namespace: 'shop', version: '2:2i3wbhm', found: 2 },
      ],
    },
  };
  expect(parseMemory(stored)).toEqual({ ...stored, baseline: { ...stored.baseline, fields: undefined } });
  const world = await World.install(CHART, INPUTS);
  const { holds, conclusion } = await process(world.put(secret('db', { user: 'me' })), stored).trace();
  expect([holds, conclusion.causes]).toMatchObject([
    [expect.stringMatching(/^FallBack: .*Secret\/db/)],
    expect.arrayContaining([expect.objectContaining({ name: 'db' })]),
  ]);
});

test('a memory that is garbled anywhere is traced past', async () => {
  const { world, history } = await inSync();
  const text = JSON.stringify(history.memory);
  const values = [...text.matchAll(/(?<=[:,[])("[^"]*"|\d+|true|false)(?=[,\]}])/g)];
  world.delete(DB);
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...values),
      fc.jsonValue({ maxDepth: 1 }),
      async ({ index, 0: old }, value) => {
        const garbled = JSON.parse(
          text.slice(0, index) + JSON.stringify(value) + text.slice(index + old.length),
        );
        expect((await process(world, garbled).trace()).state).toBe('stale');
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});

test('a memory over its bound loses the verdict first, and then the baseline', () => {
  const many = (count: number): Json => ({ objects: Array(count).fill('x'.repeat(100)) });
  const kept = (baseline: number, inSync: number) =>
    Object.keys(
      JSON.parse(JSON.stringify(bounded({ version: 1, baseline: many(baseline), inSync: many(inSync) }))),
    );
  expect([kept(1, 1), kept(2000, 2000), kept(3000, 1)]).toEqual([
    ['version', 'baseline', 'inSync'],
    ['version', 'baseline'],
    ['version', 'inSync'],
  ]);
});
