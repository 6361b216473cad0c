import { expect, test } from '@jest/globals';
import { changesSince, inputsOf } from '../../../../src/tracer/inputs/inputs.js';
import type { Json } from '../../../support/api.js';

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
  ['is written to no effect', one(item('in', { a: '1' })), one(item('in', { a: '1' }, '2')), [], false, []],
  ['has another value', one(item('in', { a: '1' })), one(item('in', { a: '2' })), ['changed'], false, []],
  ['loses a value', one(item('in', { a: '1' })), one(item('in', { a: '' })), ['changed'], true, []],
  ['is deleted', one(item('in', { a: '1' })), one(), ['deleted'], true, []],
  ['is created', one(), one(item('in', { a: '1' })), ['created'], false, []],
  ['is a list that grows', many('a'), many('a', 'b'), ['changed'], false, []],
  ['is a list that shrinks', many('a', 'b', 'c'), many('a', 'b'), ['changed'], false, [2]],
  ['is a list with one member replaced', many('a', 'b'), many('a', 'c'), ['changed'], false, []],
  ['is a list that is emptied', many('a'), many(), ['changed'], true, []],
  ["is a list that loses one of the release's own", many('a', 'own'), many('a'), [], false, []],
])('an input that %s', (_, before, after, changes, lost, shrunk) => {
  const found = changesSince(before, after);
  expect([found.causes.map(({ change }) => change), found.lost, found.shrunk]).toEqual([
    changes,
    lost,
    shrunk,
  ]);
});

test("a Secret's version is not derived from its data", () => {
  const version = (password: string, resourceVersion: string) =>
    [...one(item('in', { password }, resourceVersion), 'Secret').values()][0]!.input.version;
  expect(version('a', '1')).toBe(version('b', '1'));
  expect(version('a', '1')).not.toBe(version('a', '2'));
});
