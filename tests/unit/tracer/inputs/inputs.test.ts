import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { causesSince, inputsOf } from '../../../../src/tracer/inputs/inputs.js';
import type { Json } from '../../../support/api.js';
import { changedInputs } from '../../../../src/tracer/inputs/changes.js';
import { withLossesUndone } from '../../../../src/tracer/inputs/what-if.js';
import { Vocabulary } from '../../../../src/tracer/load/vocabulary.js';

const LIST = { apiGroup: '', kind: 'ConfigMap', namespace: 'a' };
const item = (name: string, data: Json = {}, resourceVersion = '1') => ({
  metadata: { namespace: 'a', name, uid: name, resourceVersion },
  data,
});
const one = (object?: Json, kind = 'ConfigMap') =>
  inputsOf([{ query: { ...LIST, kind, name: 'in' }, objects: object ? [object] : [] }], new Set());
const many = (...names: string[]) =>
  inputsOf([{ query: LIST, objects: names.map((name) => item(name)) }], new Set(['ConfigMap/a/own']));

test.each([
  ['is written to no effect', one(item('in', { a: '1' })), one(item('in', { a: '1' }, '2')), []],
  ['has another value', one(item('in', { a: '1' })), one(item('in', { a: '2' })), ['changed']],
  ['loses a value', one(item('in', { a: '1' })), one(item('in', { a: '' })), ['changed']],
  ['is deleted', one(item('in', { a: '1' })), one(), ['deleted']],
  ['is created', one(), one(item('in', { a: '1' })), ['created']],
  ['is a list that grows', many('a'), many('a', 'b'), ['changed']],
  ['is a list that shrinks', many('a', 'b', 'c'), many('a', 'b'), ['changed']],
  ['is a list with one member replaced', many('a', 'b'), many('a', 'c'), ['changed']],
  ['is a list that is emptied', many('a'), many(), ['changed']],
  ["is a list that loses one of the release's own", many('a', 'own'), many('a'), []],
])('an input that %s', async (_, before, after, changes) => {
  expect(causesSince(await before, await after).map(({ change }) => change)).toEqual(changes);
});

test("a Secret's version is not derived from its data", async () => {
  const version = async (password: string, resourceVersion: string) =>
    [...(await one(item('in', { password }, resourceVersion), 'Secret')).values()][0]!.input.version;
  expect(await version('a', '1')).toBe(await version('b', '1'));
  expect(await version('a', '1')).not.toBe(await version('a', '2'));
});

test('putting back what an object has lost leaves nothing lost, and keeps every value that it has now', async () => {
  const data = fc.dictionary(fc.constantFrom('a', 'ab', 'a.b', 'c'), fc.constantFrom('', 'x', 'y'));
  const object = fc.record(
    { data, spec: fc.record({ items: fc.array(fc.constant({ ip: '1' }), { maxLength: 3 }), data }) },
    { requiredKeys: [] },
  );
  const vocabulary = new Vocabulary();
  const changesTo = async (old: Json, now: Json) =>
    changedInputs(
      [{ query: { ...LIST, name: 'in' }, objects: [{ ...item('in', undefined, '2'), ...now }] }],
      {
        ...{ vocabulary, owned: new Set() },
        baseline: { inputs: await one({ ...item('in'), ...old }) },
      },
    );
  await fc.assert(
    fc.asyncProperty(object, object, async (old, now: Json) => {
      const restored: Json =
        withLossesUndone(await changesTo(old, now), vocabulary).objects!.get('ConfigMap/a/in') ?? now;
      expect((await changesTo(old, restored))[0]!.fields!.filter(({ type }) => type === 'lost')).toEqual([]);
      for (const [key, value] of Object.entries(now.data ?? {}))
        if (value) expect(restored.data[key]).toBe(value);
    }),
    { seed: 1, numRuns: 300 },
  );
});
