import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { unknown } from '../../../../src/domain/reads.js';
import { describeRef } from '../../../../src/domain/refs.js';
import type { Json } from '../../../support/api.js';
import { gateOf, ref, World } from './world.js';

const SHOP = 'HelmRelease/apps/shop';
const target = { namespace: 'apps', name: 'shop' };
const map = (name: string, more?: Json) => ({ kind: 'ConfigMap', name, ...more });
const secrets = (names: string) => `${names}.map(n, {"kind": "Secret", "name": n})`;
const world = (release?: Json) => new World().put(SHOP, release);
const syncing = unknown('Syncing', 'starting');
const forbidden = unknown('Forbidden', 'no right');

/** The verdict on the shop, with `missing` as text. */
function check(spec: Json, reader: World, options?: Json): Json {
  const verdict: Json = gateOf({ target, expect: [map('out')], ...spec }, options).check(ref(SHOP), reader);
  return verdict?.missing ? { ...verdict, missing: verdict.missing.map(describeRef) } : verdict;
}

describe('target', () => {
  const labels = { matchLabels: { tier: 'web' } };

  test('a named one is the candidate even while absent, and then waits', () => {
    expect(gateOf({ target, expect: [map('out')] }).candidates(new World())).toEqual({
      state: 'present',
      items: [ref(SHOP)],
    });
    expect(check({}, new World())).toMatchObject({ state: 'waiting', reason: 'TargetMissing' });
  });

  test('a selector takes the matching members of its namespace', () => {
    const web = { metadata: { labels: labels.matchLabels } };
    const reader = world(web).put('HelmRelease/apps/db').put('HelmRelease/other/shop', web);
    const gate = gateOf({ target: { namespace: 'apps', selector: labels }, expect: [map('out')] });
    expect(gate.candidates(reader)).toEqual({ state: 'present', items: [ref(SHOP)] });
  });

  test.each([
    ['has lost its label', { selector: labels }, world()],
    ['has gone', { selector: {} }, new World()],
    ['fails where', { where: 'self.metadata.name == "other"' }, world()],
  ])('a candidate that %s is no target, and nothing else is read', (_, target, reader) => {
    expect(check({ target }, reader)).toBeUndefined();
    expect(reader.reads).toEqual([`${SHOP} full`]);
  });

  test('a where that fails is unknown, and never a mismatch', () => {
    expect(check({ target: { where: 'self.spec.on' } }, world())).toEqual(
      unknown('ExpressionFailed', 'spec.target.where: no such key at `self.spec`'),
    );
  });
});

describe('expect', () => {
  test('lists what is absent, sorted and once each', () => {
    const spec = { expect: [map('b'), map('a'), map('b'), map('here')] };
    expect(check(spec, world().put('ConfigMap/apps/here'))).toMatchObject({
      state: 'unsatisfied',
      missing: ['ConfigMap/apps/a', 'ConfigMap/apps/b'],
    });
  });

  test("looks in the release's targetNamespace unless an entry names another", () => {
    const from =
      '[{"kind": "Pod", "name": "a"}, {"kind": "Pod", "name": "b", "namespace": "x", "apiGroup": null}]';
    const spec = { expect: [map('a'), map('b', { namespace: 'x' }), { from }] };
    expect(check(spec, world({ spec: { targetNamespace: 'live' } })).missing).toEqual([
      'ConfigMap/live/a',
      'ConfigMap/x/b',
      'Pod/live/a',
      'Pod/x/b',
    ]);
  });

  test.each([
    [{ keys: ['a', 'b', 'c', 'd'] }, 'has no data under b, d'],
    [{ where: 'self.data.a == target.metadata.name' }, 'does not meet spec.expect[0].where'],
  ])('an object that fails %j is missing, with the cause', (demand, detail) => {
    const reader = world().put('ConfigMap/apps/out', { data: { a: '1', b: '' }, binaryData: { c: 'MQ==' } });
    expect(gateOf({ target, expect: [map('out', demand)] }).check(ref(SHOP), reader)).toMatchObject({
      missing: [{ name: 'out', detail }],
    });
  });

  test('an unserved kind is reported, and is not missing', () => {
    const reader = world();
    reader.broken.set('ConfigMap', { state: 'unserved' });
    expect(check({}, reader)).toEqual({
      state: 'satisfied',
      unserved: [{ apiGroup: '', kind: 'ConfigMap' }],
    });
  });
});

describe('given', () => {
  const db = { kind: 'Secret', name: 'db', keys: ['password'] };
  const filled = { data: { password: 'MQ==' } };

  test.each([
    ['absent', world(), 'given.db: Secret/apps/db is absent'],
    ['empty', world().put('Secret/apps/db'), 'given.db: Secret/apps/db has no data under password'],
  ])('a named input that is %s waits, and tells what is missing meanwhile', (_, reader, message) => {
    const expected = [map('out'), { from: secrets('[given.db.metadata.name]') }];
    expect(check({ given: { db }, expect: expected }, reader)).toEqual({
      state: 'waiting',
      reason: 'InputMissing',
      message,
      missing: ['ConfigMap/apps/out'],
      unserved: [],
    });
  });

  test('nothing counts as missing while a when is undecided or false', () => {
    const spec = { given: { db }, when: 'false' };
    expect(check(spec, world())).toMatchObject({ reason: 'InputMissing', missing: [] });
    expect(check(spec, world().put('Secret/apps/db', filled))).toMatchObject({
      reason: 'WhenFalse',
      missing: [],
    });
  });

  test.each([db, { from: secrets('["db"]') }, { kind: 'Secret', selector: { matchLabels: { a: 'b' } } }])(
    'an unserved kind waits in %j',
    (entry) => {
      const reader = world();
      reader.broken.set('Secret', { state: 'unserved' });
      expect(check({ given: { db: entry } }, reader)).toMatchObject({
        state: 'waiting',
        message: 'given.db: Secret is not served',
        unserved: [{ kind: 'Secret' }],
      });
    },
  );

  test('from binds those that exist, and waits while one of them is not ready', () => {
    const spec = {
      given: { all: { from: secrets('["a", "b"]'), keys: ['password'] } },
      expect: [{ from: secrets('given.all.map(s, s.metadata.name + "-out")') }],
    };
    const reader = world().put('Secret/apps/a', filled);
    expect(check(spec, reader)).toMatchObject({ missing: ['Secret/apps/a-out'], inputs: ['uid-a'] });
    expect(check(spec, reader.put('Secret/apps/b'))).toMatchObject({ state: 'waiting', missing: [] });
  });

  test.each([
    [undefined, ['uid-on']],
    ['*', ['uid-on', 'uid-far']],
  ])('a selector in namespace %s binds only those that are present', (namespace, inputs) => {
    const on = { spec: { on: true } };
    const reader = world()
      .put('Pod/apps/on', on)
      .put('Pod/apps/off', { spec: { on: false } })
      .put('Pod/x/far', on);
    const pods = { kind: 'Pod', namespace, selector: {}, where: 'self.spec.on' };
    expect(check({ given: { pods } }, reader)).toMatchObject({ state: 'unsatisfied', inputs });
  });

  test("a selector's where is asked again for another target or a changed object", () => {
    const inputsOf = (where: string) => {
      const pods = { kind: 'Pod', selector: {}, where };
      const gate = gateOf({ target: { selector: {} }, given: { pods }, expect: [map('out')] });
      const reader = world().put('HelmRelease/apps/db').put('Pod/apps/p', { owner: 'shop' });
      const count = (id: string) => (gate.check(ref(id), reader) as Json).inputs.length;
      const before = [count(SHOP), count('HelmRelease/apps/db')];
      reader.put('Pod/apps/p', { owner: 'db' });
      return [...before, count(SHOP)];
    };
    expect(inputsOf('self.owner == target.metadata.name')).toEqual([1, 0, 0]);
    expect(inputsOf('self.owner == "shop"')).toEqual([1, 1, 0]);
  });

  test('an input that is being deleted holds the force', () => {
    const reader = world().put('Secret/apps/db', { ...filled, metadata: { deletionTimestamp: 'now' } });
    expect(check({ given: { db } }, reader).hold).toMatchObject({ code: 'ObjectTerminating' });
  });
});

describe('reads', () => {
  test('only metadata is read, unless keys or an expression needs more', () => {
    const secret = (name: string, more?: Json) => ({ kind: 'Secret', name, ...more });
    const given = { idle: map('idle'), used: map('used'), hidden: secret('hidden') };
    const expected = [map('bare'), map('tested', { where: 'true' }), secret('keyed', { keys: ['a'] })];
    const reader = world().put('ConfigMap/apps/idle').put('ConfigMap/apps/used').put('Secret/apps/hidden');
    check({ given, when: 'given.used != given.hidden', expect: expected }, reader);
    expect(reader.reads.slice(1).map((read) => read.split('/').at(-1))).toEqual([
      'idle metadata',
      'used full',
      'hidden metadata',
      'bare metadata',
      'tested full',
      'keyed full',
    ]);
  });

  test.each(['given', 'expect'])('%s makes all its reads, and tells a fault before a warm-up', (stage) => {
    const entries = { a: map('a'), b: { kind: 'Pod', name: 'b' }, c: map('c') };
    const reader = world();
    reader.broken.set('ConfigMap', syncing).set('Pod', forbidden);
    expect(check({ [stage]: stage === 'given' ? entries : Object.values(entries) }, reader)).toBe(forbidden);
    expect(reader.reads).toHaveLength(4);
  });

  test('an expression sees of a Secret only the metadata, without annotations', () => {
    const reader = world().put('Secret/apps/db', {
      data: { a: 'MQ==' },
      metadata: { annotations: { a: '1' } },
    });
    const when =
      'given.db.map(k, k) == ["apiVersion", "kind", "metadata"] && !has(given.db.metadata.annotations)';
    const spec = { given: { db: { kind: 'Secret', name: 'db', keys: ['a'] } }, when };
    expect(check(spec, reader).state).toBe('unsatisfied');
  });

  test("a where that asks for a computed Secret's data fails, and does not force", () => {
    const entry = { from: secrets('["db"]'), where: 'has(self.data)' };
    expect(check({ expect: [entry] }, world().put('Secret/apps/db'))).toMatchObject({
      reason: 'ExpressionFailed',
      message: expect.stringContaining('with keys'),
    });
  });

  test('a force is asked for only if every input is present and every read has an answer', () => {
    const states = fc.array(fc.constantFrom('present', 'absent', 'unserved', 'unknown'), {
      minLength: 1,
      maxLength: 3,
    });
    fc.assert(
      fc.property(states, states, (inputs, outputs) => {
        const reader = world();
        const entry = (stage: string) => (state: string, index: number) => {
          const kind = `${stage}${index}`;
          if (state === 'present') reader.put(`${kind}/apps/a`);
          else if (state !== 'absent')
            reader.broken.set(kind, state === 'unknown' ? forbidden : { state: 'unserved' });
          return { kind, name: 'a' };
        };
        const given = Object.fromEntries(inputs.map(entry('In')).map((input) => [input.kind, input]));
        const { state } = check({ given, expect: outputs.map(entry('Out')) }, reader);
        const isDecidable = inputs.every((input) => input === 'present') && !outputs.includes('unknown');
        expect(state === 'unsatisfied').toBe(isDecidable && outputs.includes('absent'));
        expect(state === 'satisfied').toBe(isDecidable && !outputs.includes('absent'));
      }),
      { seed: 5, numRuns: 500 },
    );
  });
});

describe("a tenant's values", () => {
  const fromValues = (list: Json) => check({ expect: [{ from: 'target.list' }] }, world({ list }));

  test.each([
    ['must give a list', 'canary'],
    ['item 0 is not a map', ['canary']],
    ['item 1 has no valid name', [map('a'), map('../canary')]],
    ['item 0 has no valid name', [{ kind: 'Secret', name: 5 }]],
    ['item 0 has no valid apiGroup and kind', [map('a', { apiGroup: 'canary/v1' })]],
    ['item 0 has an invalid namespace', [map('a', { namespace: '*' })]],
    ['item 0 has a field other than apiGroup, kind, namespace, name', [map('a', { canary: 1 })]],
  ])('make no ref if the result %s', (cause, list) => {
    expect(fromValues(list)).toEqual(unknown('ExpressionFailed', `spec.expect[0].from: ${cause}`));
  });

  test('make at most 1,000 refs, and none beyond is read', () => {
    const list = Array.from({ length: 1001 }, (_, index) => map(`m${index}`));
    expect(fromValues(list.slice(1)).missing).toHaveLength(1000);
    const reader = world({ list });
    expect(check({ expect: [{ from: 'target.list' }] }, reader).reason).toBe('LimitExceeded');
    expect(reader.reads).toHaveLength(1);
  });

  test('select at most 10,000 objects', () => {
    const reader = world();
    for (let index = 0; index <= 10_000; index++) reader.put(`Pod/apps/p${index}`);
    expect(check({ given: { pods: { kind: 'Pod', selector: {} } } }, reader)).toEqual(
      unknown('LimitExceeded', 'spec.given.pods.selector: matches more than 10000 objects'),
    );
  });
});

describe('trace', () => {
  const hold = { reason: 'WouldRegenerateSecret', message: 'it would rotate a password' };
  const inSync = { state: 'satisfied', unserved: [] };
  const stale = {
    state: 'unsatisfied',
    missing: [ref('ConfigMap/apps/a')],
    unserved: [],
    inputs: ['finding'],
  };
  const busy = { state: 'waiting', reason: 'TargetBusy', message: 'upgrading', missing: [], unserved: [] };
  const both = ['ConfigMap/apps/a', 'ConfigMap/apps/out'];

  test.each([
    [
      'asks for a force too',
      stale,
      { state: 'unsatisfied', missing: both, inputs: ['finding'], hold: undefined },
    ],
    ['holds', { ...stale, hold }, { state: 'unsatisfied', missing: both, hold }],
    ['is in sync', inSync, { state: 'unsatisfied', missing: ['ConfigMap/apps/out'] }],
    ['waits', busy, { state: 'waiting', reason: 'TargetBusy', missing: ['ConfigMap/apps/out'] }],
    ['has no finding yet', unknown('Tracing', 'rendering'), { state: 'unknown', reason: 'Tracing' }],
  ])('is merged with an unmet expect when it %s', (_, traced, merged) => {
    expect(check({ trace: {} }, world(), { trace: () => traced })).toMatchObject(merged);
  });

  test('gets the target and what is allowed, but only once given and when pass', () => {
    const calls: Json[] = [];
    const trace = ({ metadata }: Json, { allow }: Json) => (calls.push([metadata.name, allow]), inSync);
    check({ trace: {}, when: 'false' }, world(), { trace });
    check({ trace: {}, given: { a: map('absent') } }, world(), { trace });
    check({}, world(), { trace });
    expect(check({ trace: {}, expect: undefined }, world(), { trace })).toEqual(inSync);
    expect(calls).toEqual([['shop', ['Add', 'Change', 'Restore']]]);
  });

  test('stops the whole gate while tracing is off', () => {
    expect(check({ trace: {} }, world())).toMatchObject({ state: 'unknown', reason: 'TracingDisabled' });
  });
});
