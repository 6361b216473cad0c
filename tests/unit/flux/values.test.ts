import { expect, test } from '@jest/globals';
import { parseHelmSettings } from '../../../src/domain/helm-settings.js';
import { composeValues, hasDigest } from '../../../src/flux/attempted-release.js';
import type { Json } from '../../support/api.js';

function compose(values: Json, ...references: [Json, string?][]) {
  const valuesFrom = references.map(([reference]) => ({ kind: 'ConfigMap', name: 'from', ...reference }));
  const release: Json = { metadata: { namespace: 'ns', name: 'app' }, spec: { values, valuesFrom } };
  const objects = references.map(([, text]) =>
    text === undefined ? text : { data: { 'values.yaml': text } },
  );
  return composeValues(parseHelmSettings(release), objects);
}

test('later files win over earlier ones, and inline values over all', () => {
  expect(
    compose({ a: { x: 3 } }, [{}, 'a: {x: 1, w: 1, z: 1}'], [{ optional: true }], [{}, 'a: {z: 2}']),
  ).toEqual({ a: { x: 3, w: 1, z: 2 } });
});

test('a targetPath wins over an inline value only in a map that no file has', () => {
  expect(compose({ a: { x: 1 }, b: 1 }, [{ targetPath: 'a.x' }, '2'], [{ targetPath: 'b' }, '2'])).toEqual({
    a: { x: 2 },
    b: 1,
  });
});

test.each([
  ['a', 'TRUE', { a: true }],
  ['a', '007', { a: '007' }],
  ['a', "'1'", { a: '1' }],
  ['a', '{1,b}', { a: [1, 'b'] }],
  ['a', 'x\\,y,b=null', { a: 'x,y', b: null }],
  ['a[1].b\\.c', '1', { a: [null, { 'b.c': 1 }] }],
])('the targetPath %s takes %s as --set does', (targetPath, text, expected) => {
  expect(compose({}, [{ targetPath }, text])).toEqual(expected);
});

test('a targetPath cannot reach a prototype', () => {
  expect(JSON.stringify(compose({}, [{ targetPath: '__proto__.a' }, '1']))).toBe('{"__proto__":{"a":1}}');
  expect({}).not.toHaveProperty('a');
});

test.each([
  [{}, undefined, 'is absent'],
  [{ valuesKey: 'other' }, '', 'has no key "other"'],
  [{}, 'hunter2: [', 'does not hold valid values'],
  [{ targetPath: 'a' }, 'hunter2,b', 'cannot be set at its targetPath'],
])('the reference %j with %j is named, and its text is not', (reference, text, why) => {
  expect(() => compose({}, [reference, text])).toThrow(
    new Error(`ConfigMap/ns/from of spec.valuesFrom ${why}`),
  );
});

test('no values have the digest of no bytes', () => {
  const digest = 'sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855';
  expect([hasDigest({}, digest), hasDigest({ a: 1 }, digest), hasDigest({}, '')]).toEqual([
    true,
    false,
    false,
  ]);
});
