import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { secretValues } from '../../../../src/tracer/diff/secrets.js';
import { diffOf } from '../../../../src/tracer/diff/show-diff.js';
import { unifiedDiff } from '../../../../src/tracer/diff/unified-diff.js';
import { assessDeployed } from '../../../../src/tracer/plan/assessment.js';
import { withNamesMasked } from '../../../../src/tracer/plan/mask-names.js';
import type { Json } from '../../../support/api.js';
import { configMap, secret, thing, World, type Chart, type Helm } from '../world.js';

const RUNS = { seed: 13, numRuns: 300 };
const FEW_RUNS = { seed: 13, numRuns: 40 };
const base64 = (...parts: (string | Buffer)[]) =>
  Buffer.concat(parts.map((part) => Buffer.from(part))).toString('base64');
const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

const db = (value: string | Buffer) => thing('v1/Secret', 'db', { data: { password: base64(value) } });
const input = (value: string) => configMap('input', { value });
const bytesOf = (helm: Helm) => Buffer.from(helm.get('v1/Secret', 'db')?.data.password ?? '', 'base64');
const passwordOf = (helm: Helm) => bytesOf(helm).toString();
const inputOf = (helm: Helm): string => helm.data('ConfigMap', 'input').value ?? '';

/** `text` is what the chart's files spell out. */
function subjectOf(world: World, text: string, more?: Json): Json {
  const subject = world.subject(more);
  subject.vocabulary.addTemplate(
    `{{ lookup "v1" "Secret" }} apiVersion kind name db input value out ${text}`,
  );
  return subject;
}

/** The lines that a diff adds and removes, without their indentation. */
async function changes(world: World, text = '', isSubstituted = false): Promise<string[]> {
  const { upgrade } = await assessDeployed(subjectOf(world, text));
  const diff = await diffOf(upgrade!, { secrets: [] }, isSubstituted);
  return diff.split('\n').flatMap((line) => (/^[-+] /.test(line) ? line.replace(/ +/, '') : []));
}

/** How a diff shows the text that a chart makes of a Secret's value, with `#` for the mask. */
async function masked(value: string | Buffer, make: (text: string, bytes: Buffer) => unknown, text = '') {
  const chart: Chart = (helm) => [
    configMap('out', inputOf(helm) ? { v: make(passwordOf(helm), bytesOf(helm)) } : { w: '' }),
  ];
  const world = await World.install(chart, [db(value)]);
  const added = (await changes(world.put(input('on')), `v w ${text}`)).filter((line) => line.startsWith('+'));
  return String(parse(added.map((line) => line.slice(1)).join('\n ')).v).replaceAll('(masked)', '#');
}

describe("a Secret's value", () => {
  const value = fc
    .string({ unit: 'grapheme', minLength: 4, maxLength: 30 })
    .filter((text) => text.trim().length >= 4);
  const around = fc.string({ unit: 'grapheme', maxLength: 12 });

  test('is masked wherever it stands', async () => {
    await fc.assert(
      fc.asyncProperty(value, around, around, async (text, before, after) => {
        expect(await masked(text, (found) => before + found + after)).not.toContain(text);
      }),
      FEW_RUNS,
    );
  });

  test('takes all of its base64 with it, at any alignment, in either alphabet, and encoded again', async () => {
    const bytes = fc.uint8Array({ minLength: 4, maxLength: 40 }).map((array) => Buffer.from(array));
    const encodings = fc.constantFrom(
      (text: string) => text,
      (text: string) => text.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', ''),
      (text: string) => base64('{"auth":"', text, '"}'),
    );
    await fc.assert(
      fc.asyncProperty(
        fc.oneof(value, bytes),
        around,
        around,
        encodings,
        fc.stringMatching(/^[a-z/]{0,5}$/),
        async (text, before, after, encode, path) => {
          expect(await masked(text, (_, found) => `<${path}${encode(base64(before, found, after))}>`)).toBe(
            '#',
          );
        },
      ),
      FEW_RUNS,
    );
  });

  test.each<[string, string, (text: string) => unknown, string]>([
    ['with a last newline', 'hunter2\n', (text) => `password=${text.trim()};`, '#'],
    ['inside a word', 'prod', (text) => `in ${text}uction`, '#'],
    ['that is short', 'ab', (text) => `${text}:abc`, '#'],
    ['that is short, in base64', 'ab', (text) => `${base64(`user:${text}`)} ${base64('cab')}`, '#'],
    ['in wrapped base64', 'x'.repeat(60), (text) => base64(text).replace(/.{64}/, '$&\n'), '#\n#'],
    ['in JSON', 'a"b<c\\d', (text) => JSON.stringify({ p: text }).replace('<', '\\u003c'), '#'],
    ['in YAML', "it's: x", (text) => `p: '${text.replace("'", "''")}'`, '#'],
    ['in a URL', '!p@ss w/rd?', (text) => `db://u:${encodeURIComponent(text)}@h`, '#'],
    ['in hex', 'hunter2', (text) => Buffer.from(text).toString('hex'), '#'],
    ['indented', 'first line\nsecond line', (text) => `key:\n${text.replace(/^/gm, '  ')}`, 'key:\n#\n#'],
    [
      'as a field of its JSON',
      '{"auth":{"token":"s3cr3t"}}',
      (text) => `Bearer ${JSON.parse(text).auth.token}`,
      '#',
    ],
    [
      'as a variable of its file',
      'A=1\nTOKEN="s3cr3t"',
      (text) => `Bearer ${/TOKEN="(.*)"/.exec(text)![1]}`,
      '#',
    ],
    ['as the password of its URL', 'db://u:s3cr3t@h/db', (text) => `password ${new URL(text).password}`, '#'],
    ['cut from a user and a password', 'admin:pw', (text) => `password ${text.split(':')[1]}`, '#'],
    ['in upper case, and cut short', 'hunter2', (text) => `id ${text.toUpperCase().slice(0, 3)}`, '#'],
    ['behind a checksum', 'hunter2', (text) => `${sha256(text)} i@sha256:${'b'.repeat(64)}`, '#'],
    ['as a number', '123456', Number, '#'],
    ['that the chart also has as a literal', 'hunter2', () => 'default hunter2', '#'],
    ['that is empty', '', (text) => `any ${text}text`, 'any text'],
    ['that only equals a word of the chart', 'postgres', () => 'image postgres', 'image postgres'],
  ])('%s', async (_, text, make, expected) => {
    expect(await masked(text, make, 'auth token postgres')).toBe(expected);
  });

  test('leaves other text as it is', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.stringMatching(/^[!-~]{1,30}$/),
        async (text) => (await masked('a value that is nowhere', () => text)) === text,
      ),
      FEW_RUNS,
    );
  });

  test.each<[string, (helm: Helm) => unknown, string[]]>([
    [
      'is rendered without it',
      (helm) => helm.required(['', 'hunter2'].includes(passwordOf(helm))),
      ['+plain: text', '+v: (masked)'],
    ],
    [
      'shows no value if it needs it',
      (helm) => helm.required(passwordOf(helm) === 'hunter2'),
      ['+plain: (masked)', '+v: (masked)'],
    ],
  ])('a chart that refuses it altered %s', async (_, demand, expected) => {
    const chart: Chart = (helm) => [
      configMap(
        'out',
        demand(helm) && inputOf(helm)
          ? { plain: 'text', v: `is ${passwordOf(helm).toUpperCase()}` }
          : { w: '' },
      ),
    ];
    const world = await World.install(chart, [db('hunter2')]);
    expect(
      (await changes(world.put(input('on')), 'plain v w')).filter((line) => line.startsWith('+')),
    ).toEqual(expected);
  });
});

describe('a diff', () => {
  const ref = { apiGroup: '', kind: 'ConfigMap', name: 'c' };

  test("shows which of a Secret's keys change, and no value", async () => {
    const world = await World.install(
      (helm) => [secret('out', { a: 'same', b: inputOf(helm) })],
      [input('x')],
    );
    expect(await changes(world.put(input('y')), 'a b')).toEqual(['-b: (masked)', '+b: (masked)']);
  });

  test('masks a key, old and new, and leaves out a masked line that stays', async () => {
    const chart: Chart = (helm) => [
      configMap('out', { [passwordOf(helm)]: 1, same: helm.data('Secret', 'other').a }),
    ];
    const world = await World.install(chart, [db('token-of-a-user'), secret('other', { a: 'planted' })]);
    expect(await changes(world.put(db('token-of-another')), 'same other')).toEqual([
      '-(masked): (masked)',
      '+(masked): (masked)',
    ]);
  });

  test('masks an input that the chart also puts into a Secret, in any form', async () => {
    const chart: Chart = (helm) => [
      secret('own', { a: inputOf(helm) }),
      configMap('out', { v: inputOf(helm).toUpperCase() }),
    ];
    const world = await World.install(chart, [input('planted')]);
    expect(
      new Set((await changes(world.put(input('changed')), 'own a v')).map((line) => line.slice(4))),
    ).toEqual(new Set(['(masked)']));
  });

  test.each<[string, (helm: Helm) => unknown, Json[], string]>([
    ['that a Secret supplies now', (helm) => `p=${passwordOf(helm)}`, [db('hunter2')], '-v: (masked)'],
    [
      'that has fallen back to a default',
      (helm) => `p=${passwordOf(helm) || 'none'}`,
      [db('')],
      '-v: (masked)',
    ],
    [
      'that has a Secret beside an input',
      (helm) => `${inputOf(helm)}:${passwordOf(helm)}`,
      [db('hunter2'), input('two')],
      '-v: (masked)',
    ],
    [
      'that has a default beside an input',
      (helm) => `${inputOf(helm)}:${passwordOf(helm) || 'none'}`,
      [db(''), input('two')],
      '-v: (masked)',
    ],
    ['that is gone', (helm) => passwordOf(helm) || undefined, [db('')], '-v: (masked)'],
    ['where an input is copied', (helm) => (passwordOf(helm), inputOf(helm)), [input('two')], '-v: one'],
    [
      'that a render has only in another place',
      (helm) => (passwordOf(helm) === 'old' ? 'known' : 'other'),
      [db('new')],
      '-v: (masked)',
    ],
    [
      'whose lookup is switched off, beside a password that the chart keeps',
      (helm) => (helm.get('v1/Secret', 'own'), inputOf(helm) === 'one' ? passwordOf(helm) : inputOf(helm)),
      [input('two')],
      '-v: (masked)',
    ],
  ])('judges an old value %s', async (_, make, writes, expected) => {
    const chart: Chart = (helm) => [
      configMap('out', { v: make(helm), w: 'known' }),
      secret('own', { a: 'kept' }),
    ];
    const world = await World.install(chart, [db('old'), input('one')]);
    expect((await changes(world.put(...writes), 'v w own a'))[0]).toBe(expected);
  });

  test.each([
    [{}, ['-cut: (masked)', '-was: (masked)', '+cut: (masked)', '+own: text']],
    [{ commonMetadata: {} }, ['-cut: (masked)', '-was: (masked)', '+cut: (masked)', '+own: (masked)']],
  ])("shows only the chart's own text if variables come from a Secret (%j)", async (spec, expected) => {
    const chart: Chart = (helm) => [
      configMap('out', {
        cut: inputOf(helm),
        ...(inputOf(helm) === 'hunt' ? { was: 'old' } : { own: 'text' }),
      }),
    ];
    const world = await World.install(chart, [input('hunt')], spec);
    expect(await changes(world.put(input('pass')), 'cut was own', true)).toEqual(expected);
  });

  test('masks a variable in any part of an input', async () => {
    const withValue = (value: string) =>
      thing('v1/ConfigMap', 'input', {
        binaryData: { value },
        metadata: { annotations: { value: `${value}2` } },
      });
    const chart: Chart = (helm) => {
      const { binaryData, metadata } = helm.get('v1/ConfigMap', 'input');
      return [configMap('out', { a: binaryData.value, b: metadata.annotations.value })];
    };
    const world = await World.install(chart, [withValue('hunt')]);
    expect(await changes(world.put(withValue('pass')), 'a b', true)).toEqual(
      ['-a', '-b', '+a', '+b'].map((key) => `${key}: (masked)`),
    );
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
    const diff = unifiedDiff(ref, many('a'), many('b'));
    expect([diff.match(/^-- a/gm)?.length, diff.match(/^\+- b/gm)?.length]).toEqual([1100, 1100]);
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

describe('a plan', () => {
  const hook = (name: string) => configMap(name, {}, { annotations: { 'helm.sh/hook': 'pre-upgrade' } });
  const named: Chart = (helm) => {
    const token = passwordOf(helm) || 'out';
    const template = { metadata: { labels: { value: inputOf(helm) } } };
    helm.get('v1/ConfigMap', `input-${token}`);
    return [
      configMap('out', { [token]: inputOf(helm), [sha256(token).slice(0, 8)]: '' }),
      thing('apps/v1/Deployment', `web-${token}`, { spec: { template } }),
      hook(`hook-${token}`),
    ];
  };
  const TEXT = 'web hook helm.sh/hook spec template';
  async function planOf(world: World, more?: Json, request = {}) {
    const subject = subjectOf(world, TEXT, more);
    const assessment = await assessDeployed(subject);
    const before = world.renders;
    const { conclusion } = await withNamesMasked(assessment, subject, { sources: {}, request } as Json);
    return { plan: conclusion as Json, renders: world.renders - before };
  }

  test('has no name that a substituted variable may have given', async () => {
    const world = await World.install((helm) => [configMap(`for-${inputOf(helm)}`)], [input('one')]);
    world.put(input('planted'));
    const names = async (isSubstituted: boolean) =>
      JSON.stringify((await planOf(world, {}, { isSubstituted })).plan);
    expect(await names(false)).toContain('planted');
    expect(await names(true)).not.toContain('planted');
  });

  test.each<[string, (world: World) => World]>([
    ['another input changes', (world) => world.put(input('two'))],
    ['the Secret changes', (world) => world.put(db('Second.Planted'))],
    ['the Secret is deleted', (world) => world.delete(db(''))],
  ])(
    "has no name or key that is a Secret's value, with or without a baseline, when %s",
    async (_, change) => {
      const world = await World.install(named, [db('first-planted'), input('one')]);
      const baseline = await world.trace();
      change(world);
      for (const more of [{ baseline }, {}]) {
        const { plan } = await planOf(world, more);
        const hashes = ['first-planted', 'Second.Planted'].map((text) => sha256(text).slice(0, 8));
        expect(JSON.stringify(plan)).not.toMatch(
          new RegExp(['first', 'second', 'planted', ...hashes].join('|'), 'i'),
        );
        expect(plan.changes).toContainEqual(expect.objectContaining({ name: 'web-*' }));
        expect((await planOf(world, more)).plan).toEqual(plan);
      }
    },
  );

  test.each<[string, string, Chart]>([
    [
      'a key that is an address',
      '10.42.7.113',
      (helm) => [configMap('out', { [passwordOf(helm)]: inputOf(helm) })],
    ],
    [
      'a key made of an address',
      '10.42.7.113',
      (helm) => [configMap('out', { [passwordOf(helm).replaceAll('.', '-')]: inputOf(helm) })],
    ],
    [
      'a key of a Secret that the chart keeps',
      'planted',
      (helm) => [secret('out', { ...helm.data('Secret', 'out'), [passwordOf(helm)]: inputOf(helm) })],
    ],
  ])('does not have %s', async (_, value, chart) => {
    const world = await World.install(chart, [db(value), input('one')]);
    const { plan } = await planOf(world.put(input('two')));
    expect(plan.changes[0].fields).toEqual([expect.stringMatching(/^data[.["*\]]+$/)]);
  });

  test("does not have a lookup's namespace, nor does a failure", async () => {
    const world = await World.install(
      (helm) => [configMap('out', { value: passwordOf(helm) })],
      [db('planted')],
    );
    const subject = subjectOf(world, TEXT);
    await assessDeployed(subject);
    const query = { apiGroup: '', kind: 'ConfigMap', namespace: 'planted', name: 'input' };
    const answers = { lookups: [...subject.answers.lookups, { query, objects: [] }] };
    const conclusion: Json = { state: 'unknown', reason: 'Forbidden', message: 'ConfigMap/planted/input' };
    const shown = await withNamesMasked({ conclusion }, { ...subject, answers }, {
      sources: {},
      request: {},
    } as Json);
    expect([shown.conclusion.message, [...shown.secretWords]]).toEqual(['ConfigMap/*/input', ['planted']]);
  });

  test.each<[string, Chart]>([
    ['the chart spells out', (helm) => [configMap('out', { value: inputOf(helm) + passwordOf(helm) })]],
    [
      'another input gives',
      (helm) => [configMap(`web-${inputOf(helm)}`, { [inputOf(helm)]: passwordOf(helm) })],
    ],
    ['no Secret can have given', (helm) => [configMap('out', { [sha256(inputOf(helm))]: '' })]],
  ])('keeps, and spends no render on, a name that %s', async (_, chart) => {
    const world = await World.install(chart, [db('planted'), input('one')]);
    const baseline = await world.trace();
    const { plan, renders } = await planOf(world.put(input('two')), { baseline });
    expect([plan.state, renders, JSON.stringify(plan).includes('*')]).toEqual(['stale', 0, false]);
  });

  test("keeps the release's namespace, although a Secret has it as a value", async () => {
    const chart: Chart = (helm) => [configMap('out', { value: inputOf(helm) + passwordOf(helm) })];
    const world = await World.install(chart, [db('shop'), input('one')]);
    const { plan } = await planOf(world.put(input('two')));
    expect(plan.changes).toMatchObject([{ namespace: 'shop', name: 'out' }]);
  });

  test('keeps a new name that a render shows not to come from a Secret', async () => {
    const chart: Chart = (helm) => [
      configMap(`web-${sha256(inputOf(helm)).slice(0, 8)}`, { value: passwordOf(helm) }),
    ];
    const world = await World.install(chart, [db('planted'), input('one')]);
    const { plan, renders } = await planOf(world.put(input('two')));
    expect([plan.changes.find(({ action }: Json) => action === 'Add').name, renders]).toEqual([
      `web-${sha256('two').slice(0, 8)}`,
      1,
    ]);
  });
});
