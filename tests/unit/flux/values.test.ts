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

/**
 * Each row is the JSON of `spec.values`, and the `status.lastAttemptedConfigDigest` that helm-controller wrote for it.
 * Versions 1.4.5, 1.5.0 and 1.6.2 agree. Take a new row's digest from a real controller too, never from the stand-in.
 */
test.each([
  ['nothing', '{}', 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855'],
  [
    'empty values of each type',
    '{"list":[],"map":{},"null":null,"text":"","":""}',
    '586eb5b9bc9b93524c74b3c694ccf5ffe53838a799da393db505ba0fb8514610',
  ],
  [
    'nested maps and lists',
    '{"a":{"b":{"c":[{"d":[[1,[]],[{"z":1,"e":{}}]]},null]}}}',
    'bca5c5537a6ae7c661cc5889073c6236a10811da569afee84c34bf0d11b5148b',
  ],
  [
    'keys out of order',
    '{"b":1,"B":2,"a10":3,"a9":4,"10":5,"9":6,"_":7,"é":8,"～":9,"😀":10}',
    '23bf4ae8485d19b37b259e1e858bb6bbe451cdb488e4ef4f047ec538e18596a1',
  ],
  [
    'keys that look like other types',
    '{"true":1,"null":2,"1.5":3,"~":4,"y":5,"a: b":6,"<<":7,"=":8,"a\\nb":9}',
    '787f874194478322a4fdcfafd66edcdcaac10fae6e0896e2237f74a5f2c5981c',
  ],
  [
    'a long key',
    `{"${'k'.repeat(129)}":{"a":1},"${'k'.repeat(128)}":[1]}`,
    'a5218943e71194d40f31b30a1722143ffa4d55f0f4351cf4532db87aece74265',
  ],
  [
    'floats',
    '{"a":0.1,"b":-1.5,"c":1234567.5,"d":1e-7,"e":0.0001,"f":0.00001,"g":1.0,"h":3.141592653589793}',
    'ed9f6cec18b6e5132af599654d15a5270e7ef129038091eb52c80607812ac903',
  ],
  [
    'round numbers',
    '{"a":1000000,"b":1e6,"c":123456789,"d":-0,"e":100000000000000000000,"f":1e21,"g":1.5e300}',
    '2fb627d8d545e38f59aadf19d6be8543f3bbc2f22484d19ccce9083d7b98b44a',
  ],
  [
    'integers beyond a float',
    '{"a":9007199254740993,"b":9223372036854775807,"c":-9223372036854775808}',
    '7910cbc370e4a7a957151dcf53221fdaa838699d8f3c1be657b71b9c198eb668',
  ],
  [
    'integers beyond 63 bits',
    '{"a":9223372036854775808,"b":10000000000000000000,"c":18446744073709551615}',
    '5845bc953da9c2327563f3ba63c2e8ae07c63de01d90b3095f7839fcb99f2cb6',
  ],
  [
    'strings that look like numbers',
    '{"a":["1","0644","08","0x1F","0o7","0b1","1_000","1e3",".5","+1","1.2.3","12:30","1:2:3.5",".inf",".NaN"]}',
    '32fb0a84c5f09a921f7e2c2e0d6f441ed1ab8fd322440cc312ca12bac7914a93',
  ],
  [
    'strings that look like words of YAML',
    '{"a":["true","yes","No","on","OFF","y","n","null","Null","~","<<","=","---","...","--- a"]}',
    'f5dd7fa0faf86d9a488f7bf4358dfe36c45f61e11e7d1ad2c108af28693e1468',
  ],
  [
    'strings that look like times',
    '{"a":["2020-01-02","2020-1-2","2020-02-30","2020-01-02T03:04:05Z","2020-01-02 03:04:05"]}',
    '684b1a6d2d8d5749543d581bcd182b4dac859e60e0c93d7b11a3be26776f3e88',
  ],
  [
    'strings with quotes and indicators',
    `{"a":["it's","'a'","\\"a\\"","a\\\\b","- a","-a","a: b","a:","a #b","a#b","#","*a","&a","!a","|",">","%a","@a","[a]","{a}","a,b","?","? a"]}`,
    '17edf0922961d10cd88b8f52be79cee0c77b3fbdf14178884ae39595555cb40d',
  ],
  [
    'strings with spaces at their ends',
    '{"a":[" a","a "," ","a  b","\\ta","a\\tb"]}',
    '2aef4fe33b2eca1fbb289ac1d569d0dfd056cfd37ca2047a97512b11a37190ee',
  ],
  [
    'several lines',
    '{"a":"a\\nb","b":"a\\nb\\n","c":"a\\n\\n","d":"\\na","e":" a\\nb","f":"a \\nb","g":"a\\n b","h":"\\n","i":["a\\nb",{"j":"a\\r\\nb"}]}',
    '5fadddb5d34e83841e6f3d97aeffa958e02a8bff2b7e7cefb9830255095578a3',
  ],
  [
    'a last value that keeps its line breaks',
    '{"a":"a\\n\\n"}',
    'fc03ad6dfe7e7a5c5304b86a42f9a6c9f76ffd337a2555e30b5770fe34fc5cef',
  ],
  [
    'long lines',
    `{"plain":"${'word '.repeat(40)}end","single":"# ${'word  '.repeat(30)}","double":"\\t${'word  '.repeat(30)}","solid":"${'x'.repeat(200)}","in":{"a":[{"list":"${'ab '.repeat(60)}c"}]}}`,
    'e0ed551b4610c43ea7e5d63b1413af3d38597f6189f31b5006df35551756c428',
  ],
  [
    'characters beyond ASCII',
    '{"a":["é","日本語","😀","\\u00a0","\\u2028","\\ufeff"]}',
    'f62586d88206c7e22a26c5fd0b6d1b6e5809fa3e6c5a8aacdde70be01d4395dd',
  ],
  [
    'control characters',
    '{"a":["\\u0000","\\u001b","\\b"]}',
    '1769248f44da726555ff837f71440deb04978a2b468d2ff7ce65879f70b189df',
  ],
  [
    'a next-line character, which Flux folds into a space',
    '{"a":"a\\u0085b"}',
    'b7de63e87247ed2359badbf1aa8a002592cdb9bd5875edb4d06e6865a4e4a60a',
  ],
  [
    'a delete character, for which Flux drops all inline values',
    '{"a":"\\u007f","b":1}',
    'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855',
  ],
])('the digest of %s is that of helm-controller', (_, json, digest) => {
  expect(hasDigest(compose(JSON.parse(json)), `sha256:${digest}`)).toBe(true);
});

test('other values, and a digest that is empty, do not match', () => {
  const ofNothing = 'sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855';
  expect([hasDigest({ a: 1 }, ofNothing), hasDigest({}, '')]).toEqual([false, false]);
});
