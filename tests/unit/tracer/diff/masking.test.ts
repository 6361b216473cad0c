import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { unifiedDiff } from '../../../../src/tracer/diff/diff.js';
import { Masks, type Accounts } from '../../../../src/tracer/diff/masks.js';
import { secretValues } from '../../../../src/tracer/diff/origins.js';
import { Spotter } from '../../../../src/tracer/diff/spotter.js';

const RUNS = { seed: 13, numRuns: 300 };
const spotterOf = (...secrets: (string | Buffer)[]) =>
  new Spotter(secrets.map((secret) => Buffer.from(secret)));
const masked = (secret: string | Buffer, text: string) => spotterOf(secret).replace(text, () => '#');
const base64 = (...parts: (string | Buffer)[]) =>
  Buffer.concat(parts.map((part) => Buffer.from(part))).toString('base64');

describe("a Secret's value", () => {
  const secret = fc
    .string({ unit: 'grapheme', minLength: 4, maxLength: 30 })
    .filter((text) => text.trim().length >= 4);
  const around = fc.string({ unit: 'grapheme', maxLength: 12 });

  test('is masked wherever it stands', () => {
    fc.assert(
      fc.property(secret, around, around, (value, before, after) => {
        expect(spotterOf(value).replace(before + value + after, () => '\0')).not.toContain(value);
      }),
      RUNS,
    );
  });

  test('takes all of its base64 with it, at any alignment, in either alphabet, and encoded again', () => {
    const bytes = fc.uint8Array({ minLength: 4, maxLength: 40 }).map((array) => Buffer.from(array));
    const encodings = fc.constantFrom(
      (text: string) => text,
      (text: string) => text.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', ''),
      (text: string) => text.replace(/.{64}(?=.{4})/g, '$&\n  '),
      (text: string) => base64('{"auth":"', text, '"}'),
    );
    fc.assert(
      fc.property(
        fc.oneof(secret, bytes),
        around,
        around,
        encodings,
        fc.stringMatching(/^[a-z/]{0,5}$/),
        (value, before, after, encode, path) => {
          expect(masked(value, `<${path}${encode(base64(before, value, after))}>`)).toBe('<#>');
        },
      ),
      RUNS,
    );
  });

  test.each([
    ['with a last newline', 'hunter2\n', 'password=hunter2;', 'password=#;'],
    ['inside a word', 'prod', 'in production', 'in #'],
    ['that is short, as a word', 'ab', 'ab:abc', '#:abc'],
    [
      'that is short, in base64',
      'ab',
      `${base64('user:ab')} ${base64('ab')} ${base64('cab')}`,
      `# # ${base64('cab')}`,
    ],
    ['in JSON', 'a"b<c\\d', '{"p":"a\\"b\\u003cc\\\\d"}', '{"p":"#"}'],
    ['in YAML', "it's: x", "p: 'it''s: x'", "p: '#'"],
    ['in a URL', 'p@ss w/rd', 'db://u:p%40ss+w%2Frd@h', 'db://u:#@h'],
    ['in hex', 'hunter2', '68756e74657232', '#'],
    ['indented', 'first line\nsecond line', 'key:\n  first line\n  second line', 'key:\n  #\n  #'],
    ['as a field of its JSON', '{"auth":{"token":"s3cr3t"}}', 'Bearer s3cr3t', 'Bearer #'],
    ['as a variable of its file', 'A=1\nTOKEN="s3cr3t"', 'Bearer s3cr3t', 'Bearer #'],
    ['as the password of its URL', 'db://u:s3cr3t@h/db', 'password s3cr3t', 'password #'],
    [
      'behind a checksum',
      'hunter2',
      `${'a'.repeat(64)} i@sha256:${'b'.repeat(64)}`,
      `# i@sha256:${'b'.repeat(64)}`,
    ],
    ['that is empty', '', 'any text', 'any text'],
  ])('%s', (_, value, text, expected) => {
    expect(masked(value, text)).toBe(expected);
  });

  test('leaves other text as it is', () => {
    fc.assert(
      fc.property(
        fc.string({ unit: 'grapheme' }),
        (text) => masked('a value that is nowhere', text) === text,
      ),
      RUNS,
    );
  });
});

describe('a diff', () => {
  const ref = { apiGroup: '', kind: 'ConfigMap', name: 'c' };
  function changes(
    old: unknown,
    next: unknown,
    secrets: string[] = [],
    accounts?: Accounts,
    kind = 'ConfigMap',
  ) {
    const masks = new Masks(spotterOf(...secrets), accounts);
    const [before, after] = [old, next].map((data) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name: 'c' },
      data,
    }));
    const diff = masks.finish(unifiedDiff(ref, masks.old(before, after), masks.next(after)));
    return diff.split('\n').flatMap((line) => (/^[-+] /.test(line) ? line.replace(/ +/, '') : []));
  }

  test("shows which of a Secret's keys change, and no value", () => {
    expect(changes({ a: 'same', b: 'x' }, { a: 'same', b: 'y' }, [], undefined, 'Secret')).toEqual([
      '-b: (masked)',
      '+b: (masked)',
    ]);
  });

  test('masks a number, and a key', () => {
    expect(changes({}, { pin: 123456, 'token-of-a-user': 1 }, ['123456', 'token-of-a-user'])).toEqual([
      '+pin: (masked)',
      '+(masked): 1',
    ]);
  });

  test.each([
    ['that a Secret supplies now', 'p=old', 'p=hunter2', '-v: (masked)'],
    ['that has fallen back to a default', 'p=old', 'p=none', '-v: (masked)'],
    ['that has a Secret beside an input', 'one:old', 'two:hunter2', '-v: (masked)'],
    ['that has a default beside an input', 'one:old', 'two:none', '-v: (masked)'],
    ['that is gone', 'old', undefined, '-v: (masked)'],
    ['that an input supplies now', 'host=one', 'host=two', '-v: host=one'],
    ['that a render still has', 'known', 'other', '-v: known'],
  ])('judges an old value %s', (_, old, next, expected) => {
    const accounts = { rendered: new Set(['known']), supplied: ['two'] };
    expect(changes({ v: old }, { v: next }, ['hunter2'], accounts)[0]).toBe(expected);
  });

  test('has no character that steers a terminal, and no line that is not its own', () => {
    const text = fc.string({
      unit: fc.oneof(
        fc.constantFrom(...'\x1b\x9b\r\n\x07\x85\u202e\u2028 '),
        fc.string({ unit: 'binary', maxLength: 1 }),
      ),
    });
    fc.assert(
      fc.property(text, text, text, (name, key, value) => {
        const diff = unifiedDiff({ ...ref, name }, { data: {} }, { data: { [key]: value } });
        expect(diff).not.toMatch(/(?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029]/u);
        expect(
          diff
            .split('\n')
            .slice(3, -1)
            .filter((line) => !/^[-+ ]/.test(line)),
        ).toEqual([]);
      }),
      RUNS,
    );
  });

  test('is unified, also of an object that is new or too different to align', () => {
    expect(unifiedDiff(ref, undefined, { a: 1 })).toBe(
      '--- /dev/null\n+++ ConfigMap/c\n@@ -0,0 +1,1 @@\n+a: 1\n',
    );
    const many = (word: string) => Array.from({ length: 1100 }, (_, index) => word + index);
    expect(unifiedDiff(ref, many('a'), many('b')).split('\n').slice(2, 4)).toEqual([
      '@@ -1,1100 +1,1100 @@',
      '-- a0',
    ]);
  });
});

test('every Helm value that the spec and the ConfigMaps do not account for is secret, if any Secret gives values', () => {
  const reference = (kind: string) => ({ kind, name: 'v', valuesKey: 'k', optional: false, literal: false });
  const secretsOf = (...kinds: string[]) =>
    secretValues(
      { a: 'inline', b: 'mapped', c: [{ d: 'hidden', e: 5432 }] },
      { values: { a: 'inline' }, valuesFrom: kinds.map(reference) },
      [{ data: { k: 'b: mapped' } }, { data: { k: btoa('c: hidden') } }],
    );
  expect([secretsOf('ConfigMap', 'Secret'), secretsOf('ConfigMap')]).toEqual([['hidden', '5432'], []]);
});
