import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parsers } from 'prettier/plugins/markdown';
import { holdOf } from '../../../src/domain/trace/harms.js';
import { markdownOf } from '../../../src/report/markdown.js';
import { BLANK } from '../../../src/report/model.js';

const ref = (name: string) => ({ apiGroup: '', kind: 'ConfigMap', name });
const release = (name: string, fields = {}, plan = {}) => ({
  ...BLANK,
  kind: 'HelmRelease',
  namespace: 'shop',
  name,
  standing: 'stale',
  reason: 'WouldUpgrade',
  message: 'Flux would upgrade the release',
  changes: [{ ...ref(name), action: 'Change', fields: ['data.host'] }],
  ...plan,
  preview: { action: 'upgrade', by: 'flux' },
  ...fields,
});
const held = (name: string, fields = {}) => {
  const hold = holdOf({ code: 'Remove', object: ref(name) });
  return release(
    name,
    { standing: 'held', reason: hold.code, message: hold.message, ...fields },
    { holds: [hold] },
  );
};
const IN_SYNC = { standing: 'in sync', reason: 'Satisfied' };
const FAILED = { standing: 'failed', reason: 'ReleaseFailed', message: 'it failed' };
const markdown = (...releases) => markdownOf({ version: 1, releases }, true);
const many = (count: number, make) => Array.from({ length: count }, (_, n) => make(`app-${n}`));
const diffOf = (lines: number) => '+a line of a diff\n'.repeat(lines);

async function nodesOf(text: string) {
  const flat = (node) => [node, ...(node.children ?? []).flatMap(flat)];
  return flat(await parsers.markdown.parse(text, {}));
}

test('has a verdict, a table with holds first, and folded diffs', () => {
  const text = markdown(
    release('ok', IN_SYNC),
    release('down', FAILED),
    release('web', { diff: '-old\n+new\n' }),
    held('db'),
  );
  expect(text.split('\n').slice(0, 8)).toEqual([
    '### rendergate: 2 upgrades; 1 held; 1 could not be judged',
    '',
    '| Release | Result | Hold | Changes |',
    '| --- | --- | --- | --- |',
    '| `shop/db` | upgrade | Remove | `change ConfigMap/db` |',
    '| `shop/down` | not judged |  |  |',
    '| `shop/web` | upgrade |  | `change ConfigMap/web` |',
    '| `shop/ok` | no change |  |  |',
  ]);
  expect(text).toContain(
    '#### Holds\n\n- `shop/db` **Remove**, and Flux would go ahead: `the upgrade would remove ConfigMap/db',
  );
  expect(text).toContain('- `shop/down` **ReleaseFailed**: `it failed`');
  expect(text).toMatch(
    /<details><summary><code>shop.web<.code>[^]*\n```diff\n-old\n\+new\n```\n\n<.details>/,
  );
  expect(text).not.toContain('Cut to fit');
  expect(text.match(/would remove/g)).toHaveLength(1);
});

test.each([
  [{}, 'no release is affected'],
  [{ untraced: [release('down', FAILED)] }, '1 may be affected'],
  [{ notes: ['removals were not checked'] }, 'no change found; not everything was checked'],
  [
    {
      releases: ['install', 'uninstall', 'install'].map((action) =>
        release('a', { preview: { action, by: 'flux' } }),
      ),
    },
    '2 installs, 1 uninstall',
  ],
])('has a headline that reads as a pass only if all was judged (%#)', (survey, headline) => {
  expect(markdownOf({ version: 1, releases: [], ...survey }, true).split('\n')[0]).toBe(
    `### rendergate: ${headline}`,
  );
});

test('names each release that was not judged, and each cause once', () => {
  const text = markdownOf(
    { version: 1, releases: [], untraced: many(2, (name) => release(name, FAILED)) },
    true,
  );
  expect(text.match(/shop.app-\d|it failed/g)).toEqual(['shop/app-0', 'shop/app-1', 'it failed']);
});

test.each([
  ['one huge diff', [release('a', { diff: diffOf(50_000) })], /\(plans or diffs shortened: 1\)/],
  ['one endless line', [release('a', { diff: '`'.repeat(200_000) })], /\(plans or diffs shortened: 1\)/],
  [
    'many diffs',
    many(20, (name) => release(name, { diff: diffOf(500) })),
    /\(plans or diffs shortened: 20\)/,
  ],
  ['many holds', many(2000, held), /table rows left out: \d+, holds left out: \d+, plans left out: \d+/],
])('stays under the limit with %s, and says what it cut', (_, releases, note) => {
  const text = markdown(...releases);
  expect(text.length).toBeLessThan(65_536);
  expect(text).toMatch(note);
});

test('a huge diff pushes out neither a small one nor a hold', () => {
  const text = markdown(
    release('a', { diff: diffOf(50_000) }),
    release('b', { diff: '+small\n' }),
    held('z'),
  );
  expect(text).toMatch(/\*\*Remove\*\*[^]*cut here[^]*\n\+small\n/);
  expect(text.length).toBeGreaterThan(50_000);
});

test('names and values change nothing but what is in code', async () => {
  const pieces = [
    '`',
    '```',
    '~~~',
    '|',
    '\\',
    '\n',
    '\r',
    '\n\n',
    ' ',
    '</details>',
    '</code>',
    '<img>',
    '@me',
    '[a](b)',
    '# ',
    '*',
    'x',
  ];
  const hostile = fc.array(fc.constantFrom(...pieces), { maxLength: 10 }).map((parts) => parts.join(''));
  const shapeOf = async (text: string) => {
    const nodes = await nodesOf(
      markdown(held(text, { diff: `+${text}\n` }), release(text, { ...FAILED, message: `m${text}` })),
    );
    return nodes.map(({ type, value = '' }) =>
      type === 'html' ? value.match(/<[^>]*>/g).join() : type === 'text' ? value : type,
    );
  };
  const harmless = await shapeOf('x');
  await fc.assert(
    fc.asyncProperty(hostile, async (text) => expect(await shapeOf(text)).toEqual(harmless)),
    { seed: 1, numRuns: 150 },
  );
});
