import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { omitGroups, parseGroups, parseKinds } from '../../../src/domain/discovery.js';

const PLAIN = { groups: ['a.io', 'b.io'].map((name) => ({ name, versions: [{ version: 'v1' }] })) };
const AGGREGATED = {
  items: ['a.io', 'b.io'].map((name) => ({
    metadata: { name },
    versions: [{ version: 'v1', resources: [{ responseKind: { kind: 'Thing' } }] }],
  })),
};

test.each([
  [PLAIN, []],
  [AGGREGATED, ['Thing']],
])('groups are read, and can be left out, in either form: %#', (list, kinds) => {
  expect(parseGroups(omitGroups(list, new Set(['a.io'])))).toEqual([
    { name: 'b.io', versions: [{ version: 'v1', kinds }] },
  ]);
});

test('subresources, and plurals that are unfit for a path, are left out', () => {
  const resources = ['pods/log', '..%2f', '', 'pods'].map((name) => ({
    name,
    kind: 'Pod',
    namespaced: true,
  }));
  expect(parseKinds({ resources })).toMatchObject([{ plural: 'pods', kind: 'Pod', namespaced: true }]);
});

test('garbage gives no kind, and no error', () => {
  fc.assert(
    fc.property(fc.array(fc.jsonValue()), (entries) => {
      expect(parseKinds({ resources: entries })).toEqual([]);
      expect(parseGroups({ items: entries })).toHaveLength(entries.length);
    }),
    { seed: 1 },
  );
});
