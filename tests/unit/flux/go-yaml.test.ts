import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readYaml, splitDocuments, toJson } from '../../../src/flux/go-yaml/read.js';
import { resolvePlain } from '../../../src/flux/go-yaml/scalars.js';
import { writeYaml } from '../../../src/flux/go-yaml/write.js';
import { MIB } from '../../../src/domain/trace/limits.js';

const read = (yaml: string) => readYaml(yaml, 'helm', 'the text', MIB);

test.each([
  ['yes', true, 'yes'],
  ['False', false, false],
  ['~', null, null],
  ['0644', 420, 420],
  ['08', 8, 8],
  ['-0x1F', -31, -31],
  ['1_000', 1000, 1000],
  ['1e+06', 1e6, 1e6],
  ['1.2.3', '1.2.3', '1.2.3'],
  ['9223372036854775807', 2n ** 63n - 1n, 2n ** 63n - 1n],
  ['2020-1-2', '2020-1-2', '2020-01-02T00:00:00Z'],
  ['2020-02-30', '2020-02-30', '2020-02-30'],
])('%s is read as Helm and as kustomize read it', (text, helm, kustomize) => {
  expect([resolvePlain(text, 'helm'), resolvePlain(text, 'kustomize')]).toEqual([helm, kustomize]);
});

describe('reading', () => {
  test('cuts a stream only between documents, and leaves out the empty ones', () => {
    expect(splitDocuments('---\n# none\n---\na: |\n  ---\n--- # next\nb: 1\n')).toEqual([
      'a: |\n  ---\n',
      'b: 1\n',
    ]);
  });

  test('gives nothing for bad YAML, so that no error can quote it', () => {
    expect(read('hunter2: [')).toBeUndefined();
  });

  test('refuses what aliases blow up', () => {
    const levels = Array.from(
      { length: 40 },
      (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`,
    );
    expect(() => read(['a0: &a0 text', ...levels].join('\n'))).toThrow('the text is larger than 1 MiB');
  });

  test('refuses more nodes than one turn of the event loop should take', () => {
    expect(() => read(`[${'a,'.repeat(300_000)}]`)).toThrow('the text has more than 250000 lines and items');
  });

  test('takes a closing quote where go-yaml puts it', () => {
    expect(read("a:\n  b: 'text\n\n'\n\n'c': 1\n")).toEqual([{ a: { b: 'text\n' }, c: 1 }]);
  });

  test('keeps every digit of a large number on its way to JSON', () => {
    expect(toJson(read('max: 9223372036854775807'))).toBe('[{"max":9223372036854775807}]');
  });
});

describe('writing', () => {
  test('sorts, quotes and folds as go-yaml 2 does', () => {
    const long = 'word '.repeat(18);
    const values = {
      b9: ['1', 'a: b', '', { on: [] }],
      b10: { text: ' a\nb', float: 1234567.5, tab: '\t' },
      long,
    };
    expect(writeYaml(values).split('\n')).toEqual([
      'b10:',
      '  float: 1.2345675e+06',
      '  tab: "\\t"',
      '  text: |2-',
      '     a',
      '    b',
      'b9:',
      '- "1"',
      "- 'a: b'",
      '- ""',
      '- "on": []',
      `long: '${'word '.repeat(15).trim()}`,
      "  word word word '",
      '',
    ]);
  });

  test('gives what reads back the same', () => {
    const unit = fc.constantFrom(
      'a',
      'some longer words',
      ' ',
      '\n',
      '\t',
      ':',
      '#',
      '-',
      '"',
      "'",
      '\\',
      '1',
      '😀',
    );
    const text = fc.string({ unit, maxLength: 20 });
    const values = fc.dictionary(text, fc.oneof(text, fc.integer(), fc.array(text)), {
      noNullPrototype: true,
    });
    fc.assert(
      fc.property(values, (value) => {
        expect(read(writeYaml(value))).toEqual([value]);
      }),
      { seed: 1 },
    );
  });
});
