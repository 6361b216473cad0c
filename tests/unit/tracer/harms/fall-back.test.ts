import { describe, expect, test } from '@jest/globals';
import { withoutContent } from '../../../../src/tracer/inputs/inputs.js';
import { parseMemory, recalledBaseline, storedBaseline } from '../../../../src/tracer/inputs/memory.js';
import type { Json } from '../../../support/api.js';
import { configMap, secret, thing, World, type Chart, type Helm } from '../world.js';

const DB = secret('db', { user: 'me', password: 'hunter2' });
const INPUT = configMap('input', { host: 'a', on: 'true', size: 'large' });
const input = (data: Json) => configMap('input', { ...INPUT.data, ...data });
const MASTER = 'node-role.kubernetes.io/master';
const node = (name: string, labels: Json = { [MASTER]: '' }, more: Json = {}) =>
  thing('v1/Node', name, { metadata: { labels }, ...more });
const NODES = [node('a'), node('b'), node('c'), node('worker', {})];
const masters = ({ list }: Helm) =>
  list('v1/Node').filter(({ metadata }) => MASTER in (metadata.labels ?? {}));
const output = (data: Json) => configMap('output', data);

const URL: Chart = ({ data }) => [
  output({ url: `postgres://app:${data('Secret', 'db').password ?? ''}@${data('ConfigMap', 'input').host}` }),
];
const COPY: Chart = ({ data }) => [secret('copy', { password: data('Secret', 'db').password || 'changeme' })];
const HOST: Chart = ({ data, get }) => [
  output({ host: data('ConfigMap', 'input').host ?? 'none', tls: String(!!get('v1/Secret', 'optional')) }),
];
const QUORUM: Chart = (helm) => [output({ size: String(masters(helm).length) })];
const ADDRESSES: Chart = ({ get }) => [
  output({
    all: (get('v1/Service', 'lb')?.status?.ingress ?? []).map(({ ip }: Json) => ip ?? 'none').join(),
  }),
];
/** The list has every ConfigMap, so it has `input` too. */
const PEERS: Chart = ({ list, data }) => [
  secret('output', {
    peers: String(list('v1/ConfigMap').filter(({ metadata }) => metadata.labels?.peer).length),
    host: data('ConfigMap', 'input').host ?? 'none',
  }),
];
const peer = (name: string) => configMap(name, {}, { labels: { peer: 'yes' } });
const lb = (...ingress: Json[]) => thing('v1/Service', 'lb', { status: { ingress } });
const POINTER: Chart = ({ data, required }) => [
  secret('copy', {
    password: data('Secret', required(data('ConfigMap', 'input').host)).password ?? 'changeme',
  }),
];

/** What a process knows of the inputs before the change. */
const MEMORIES = {
  'their content': (inputs: Json) => ({ inputs }),
  'a stored baseline': (inputs: Json, decisions?: Json) =>
    recalledBaseline(
      parseMemory(
        JSON.parse(JSON.stringify({ version: 1, baseline: storedBaseline({ inputs, decisions }, 1) })),
      ),
      { newest: { version: 1 } },
    ),
  nothing: () => undefined,
};

type Verdict = 'force' | 'wait' | 'hold';
/** The verdicts are for each of MEMORIES. `why` is in the hold of a process that has the content. */
type Case = [
  name: string,
  chart: Chart,
  inputs: Json[],
  change: (world: World) => unknown,
  verdicts: string,
  why?: RegExp,
];

const CASES: Case[] = [
  [
    'a Secret is deleted',
    COPY,
    [DB],
    (world) => world.delete(DB),
    'hold hold hold',
    /data.password of Secret\/copy .*: Secret\/db is missing$/,
  ],
  [
    'a key is deleted',
    COPY,
    [DB],
    (world) => world.put(secret('db', { user: 'me' })),
    'hold hold hold',
    /: key `password` is missing from Secret\/db$/,
  ],
  [
    'a key is emptied, and one that is not used goes too',
    COPY,
    [DB],
    (world) => world.put(secret('db', { password: '' })),
    'hold hold hold',
    /: key `password` is missing from Secret\/db$/,
  ],
  [
    'a Secret is deleted, and another input of the same line changes',
    URL,
    [DB, INPUT],
    (world) => world.delete(DB).put(input({ host: 'b' })),
    'hold hold hold',
    /data.url of ConfigMap\/output .*Secret\/db is missing/,
  ],
  [
    'a key that shares a line is deleted',
    URL,
    [DB, INPUT],
    (world) => world.put(secret('db', { user: 'me' })),
    'hold hold hold',
    /key `password`/,
  ],
  [
    'the absence of a Secret switches a field on',
    ({ get }) => [output(get('v1/Secret', 'db') ? {} : { ALLOW_EMPTY_PASSWORD: 'yes' })],
    [DB],
    (world) => world.delete(DB),
    'hold hold hold',
    /data.ALLOW_EMPTY_PASSWORD/,
  ],
  [
    'a chart that asks about APIs brings its own Secret in place of a deleted one',
    ({ get, has }) => [
      output({ monitored: String(has('example.com')) }),
      !get('v1/Secret', 'db') && secret('built-in'),
    ],
    [DB],
    (world) => world.delete(DB),
    'hold hold hold',
    /default for Secret\/built-in/,
  ],
  [
    'a chart that requires one input loses another',
    ({ data, required }) => [
      output({
        host: required(data('ConfigMap', 'input').host),
        password: data('Secret', 'db').password ?? 'changeme',
      }),
    ],
    [DB, INPUT],
    (world) => world.delete(DB),
    'hold hold hold',
    /data.password/,
  ],
  [
    'a chart ranges over keys, and one goes',
    ({ data }) => [output(data('ConfigMap', 'input'))],
    [INPUT],
    (world) => world.put(configMap('input', { host: 'a' })),
    'hold hold hold',
    /data.on, data.size of .*key `on`.*key `size`/,
  ],
  [
    'two keys go, either of which would do',
    ({ data }) => [
      output({ value: data('ConfigMap', 'input').on || data('ConfigMap', 'input').size ? 'set' : 'unset' }),
    ],
    [INPUT],
    (world) => world.put(configMap('input', { host: 'a' })),
    'hold hold hold',
    /key `on`/,
  ],
  [
    'only a hook takes the lost value, beside a change',
    ({ data }) => [
      output({ host: data('ConfigMap', 'input').host }),
      configMap(
        'hook',
        { password: data('Secret', 'db').password ?? '' },
        { annotations: { 'helm.sh/hook': 'pre-upgrade' } },
      ),
    ],
    [DB, INPUT],
    (world) => world.delete(DB).put(input({ host: 'b' })),
    'hold hold hold',
    /ConfigMap\/hook/,
  ],
  [
    'a member loses a label, and a default takes its place',
    ({ list }) => [
      output({
        zones: list('v1/Node')
          .map(({ metadata }) => metadata.labels?.zone ?? 'default')
          .join(),
      }),
    ],
    [node('a', { zone: 'x' }), node('b', { zone: 'y' })],
    (world) => world.put(node('b', {})),
    'hold hold force',
    /key `metadata.labels.zone` is missing from Node\/b/,
  ],
  [
    'a member loses a label that has no value',
    QUORUM,
    NODES,
    (world) => world.put(node('c', {})),
    'hold hold wait',
    /master"]` is missing from Node\/c/,
  ],
  [
    'an input points the chart at one that is not there',
    POINTER,
    [input({ host: 'db' }), DB],
    (world) => world.put(input({ host: 'typo' })),
    'hold hold hold',
    /Secret\/typo is not found/,
  ],
  [
    'an input points the chart at another that is there',
    POINTER,
    [input({ host: 'db' }), DB, secret('new', { password: 'other' })],
    (world) => world.put(input({ host: 'new' })).delete(DB),
    'force force force',
  ],
  [
    'a list is emptied',
    QUORUM,
    NODES,
    (world) => world.delete(...NODES),
    'hold hold hold',
    /no member .* every Node/,
  ],
  [
    'the last member that matters goes',
    QUORUM,
    NODES,
    (world) => world.delete(...NODES.slice(0, 3)),
    'hold hold hold',
    /no member/,
  ],
  [
    'the last member that matters goes, and the list still has an input that is read by name',
    PEERS,
    [peer('a'), INPUT],
    (world) => world.delete(peer('a')),
    'hold hold hold',
    /no member/,
  ],
  [
    'an array is emptied',
    ADDRESSES,
    [lb({ ip: '1' })],
    (world) => world.put(lb()),
    'hold hold hold',
    /key `status.ingress` is missing from Service\/lb/,
  ],
  [
    'an item loses a value',
    ADDRESSES,
    [lb({ ip: '1' }, { ip: '2' })],
    (world) => world.put(lb({ ip: '1' }, {})),
    'hold hold force',
    /key `status.ingress\[].ip`/,
  ],

  [
    'an array loses an item',
    ADDRESSES,
    [lb({ ip: '1' }, { ip: '2' })],
    (world) => world.put(lb({ ip: '2' })),
    'wait wait force',
  ],
  ['a master is deleted', QUORUM, NODES, (world) => world.delete(node('c')), 'wait wait wait'],
  [
    'a master is deleted, and a worker joins',
    QUORUM,
    NODES,
    (world) => world.delete(node('c')).put(node('d', {})),
    'wait wait wait',
  ],
  [
    'a member is deleted, and an input that is read by name joins the list',
    PEERS,
    [peer('a'), peer('b')],
    (world) => world.delete(peer('b')).put(INPUT),
    'wait wait wait',
  ],
  [
    'two masters are deleted, and one joins',
    QUORUM,
    NODES,
    (world) => world.delete(node('b'), node('c')).put(node('d')),
    'wait wait wait',
  ],
  [
    'a master is replaced',
    (helm) => [output(Object.fromEntries(masters(helm).map(({ metadata }) => [metadata.name, 'up'])))],
    NODES,
    (world) => world.delete(node('c')).put(node('d')),
    'force force wait',
  ],
  [
    'a worker is deleted, and a master joins',
    QUORUM,
    NODES,
    (world) => world.delete(node('worker')).put(node('d')),
    'force force force',
  ],

  [
    'a worker gets the label, in a chart that fails without masters',
    (helm) => [
      output({
        all: helm.required(
          masters(helm)
            .map(({ metadata }) => metadata.name)
            .join(),
        ),
      }),
    ],
    NODES,
    (world) => world.put(node('worker')),
    'force force force',
  ],
  [
    'a required URL changes, from which the chart cuts the host',
    ({ data, required }) => [
      output({ host: required<string>(data('ConfigMap', 'input').host).split('//')[1] }),
    ],
    [input({ host: 'https://a' })],
    (world) => world.put(input({ host: 'https://b' })),
    'force force force',
  ],
  [
    'an input comes late, beside one that never comes',
    HOST,
    [],
    (world) => world.put(INPUT),
    'force force force',
  ],
  [
    'an input changes, beside one that never comes',
    HOST,
    [INPUT],
    (world) => world.put(input({ host: 'b' })),
    'force force hold',
  ],
  [
    'a key that is not used goes, and another changes',
    URL,
    [DB, INPUT],
    (world) => world.put(secret('db', { password: 'other' })),
    'force hold force',
  ],
  [
    'an API comes late, beside an input that never comes',
    ({ get, has }) => [
      output({ monitored: String(has('example.com')), tls: String(!!get('v1/Secret', 'optional')) }),
    ],
    [],
    (world) => world.groups.add('example.com'),
    'force force force',
  ],
  [
    "an input is set to the chart's default",
    COPY,
    [DB],
    (world) => world.put(secret('db', { user: 'me', password: 'changeme' })),
    'force force force',
  ],
  [
    'a switch is turned off',
    ({ data }) => [output({ replicas: data('ConfigMap', 'input').on === 'true' ? '3' : '1' })],
    [INPUT],
    (world) => world.put(input({ on: 'false' })),
    'force force force',
  ],
  [
    'a choice goes to the default branch',
    ({ data }) => [output({ cores: data('ConfigMap', 'input').size === 'large' ? '8' : '2' })],
    [INPUT],
    (world) => world.put(input({ size: 'small' })),
    'force force hold',
  ],
  [
    'an object of the release is deleted, beside an input that never comes',
    HOST,
    [INPUT],
    (world) => world.delete(output({})),
    'force force force',
  ],
  [
    'an input is deleted that the chart then creates, and nothing else changes',
    ({ get }) => [output({}), !get('v1/ConfigMap', 'shared') && configMap('shared')],
    [configMap('shared')],
    (world) => world.delete(configMap('shared')),
    'force hold force',
  ],
];

function verdictOf({ state, holds, shrunk }: Json): Verdict {
  expect(state).toBe('stale');
  expect(holds.filter((hold: string) => !hold.startsWith('FallBack: '))).toEqual([]);
  return holds.length > 0 ? 'hold' : shrunk.length > 0 ? 'wait' : 'force';
}

describe.each(CASES)('when %s', (_, chart, inputs, change, verdicts, ...[why]) => {
  const changed = async () => {
    const world = await World.install(chart, inputs);
    const before = await world.trace();
    expect(before.state).toBe('fresh');
    change(world);
    return { world, inputs: before.inputs };
  };

  test(`a process that knows ${Object.keys(MEMORIES).join(', ')} says ${verdicts}`, async () => {
    const { world, inputs } = await changed();
    const traces = [];
    for (const recall of Object.values(MEMORIES))
      traces.push(await world.trace({ baseline: recall(inputs) }));
    expect(traces.map(verdictOf).join(' ')).toBe(verdicts);
    if (why) expect(traces[0]!.holds).toEqual([expect.stringMatching(why)]);
    expect(JSON.stringify(traces.map(({ plan }) => plan))).not.toMatch(/hunter2|aHVudGVyMg/);
    expect(
      (await world.trace({ baseline: { inputs } }, { allow: ['Add', 'Change', 'Restore', 'FallBack'] }))
        .holds,
    ).toEqual([]);
  });

  test('a process that has lost the content comes to the same plan by the recorded decisions', async () => {
    const { world, inputs } = await changed();
    const first = await world.trace({ baseline: { inputs } });
    const second = await world.trace({ baseline: MEMORIES['a stored baseline'](inputs, first.decisions) });
    expect([verdictOf(second), second.plan!.id]).toEqual([verdictOf(first), first.plan!.id]);
  });
});

test('a hold without a baseline says that the cause is unknown, and names what is not found', async () => {
  const world = await World.install(COPY, [DB]);
  expect((await world.delete(DB).trace()).holds).toEqual([
    expect.stringMatching(/not found: Secret\/db; the cause is unknown/),
  ]);
});

test('an input that goes with its CRD is lost', async () => {
  const widget = thing('example.com/v1/Widget', 'one', { spec: { size: '3' } });
  const world = await World.install(
    ({ has, get }) => [
      output({ size: has('example.com') ? get('example.com/v1/Widget', 'one').spec.size : '1' }),
    ],
    [widget],
  );
  world.groups.add('example.com');
  const { inputs } = await (await world.upgrade()).trace();
  world.delete(widget).groups.clear();
  expect((await world.trace({ baseline: { inputs: withoutContent(inputs) } })).holds).toEqual([
    expect.stringMatching(/^FallBack: .*Widget\/one is missing, and its kind is no longer served/),
  ]);
});

test('an object that goes with its input is held for its removal alone', async () => {
  const world = await World.install(
    ({ get }) => [output({}), get('v1/Secret', 'db') && configMap('client')],
    [DB],
  );
  const baseline = await world.trace();
  expect((await world.delete(DB).trace({ baseline })).holds).toEqual([
    'Remove: the upgrade would remove ConfigMap/client',
  ]);
});

test('a password that only the install writes is not emptied', async () => {
  const world = await World.install(
    (helm) => [...HOST(helm), secret('own', { password: helm.isUpgrade ? '' : 'hunter2' })],
    [INPUT],
  );
  const baseline = await world.trace();
  expect((await world.put(input({ host: 'b' })).trace({ baseline })).holds).toEqual([
    expect.stringMatching(/^FallBack: .*data.password of Secret\/own/),
  ]);
});

test('random output does not make a loss matter, and a change without a loss costs no experiment', async () => {
  const chart: Chart = (helm) => [...URL(helm), configMap('noise', { id: helm.randAlphaNum() })];
  const world = await World.install(chart, [DB, INPUT]);
  const baseline = await world.trace();
  expect((await world.put(secret('db', { password: 'other' })).trace({ baseline })).holds).toEqual([]);

  const plain = await World.install(URL, [DB, INPUT]);
  const before = await plain.trace();
  plain.put(input({ host: 'b' })).renders = 0;
  await plain.trace({ baseline: before });
  expect(plain.renders).toBe(2);
});
