import { expect, test } from '@jest/globals';
import { KUSTOMIZATION } from '../../../src/domain/kustomization.js';
import { HELM_RELEASE, refId } from '../../../src/domain/refs.js';
import { prunedFrom } from '../../../src/preview/prune.js';

const FLUX = KUSTOMIZATION.apiGroup;
const ownedBy = (name: string, more = {}) => ({
  labels: { [`${FLUX}/name`]: name, [`${FLUX}/namespace`]: 'ns', ...more },
});
const marked = (key: string, value: string) => ({
  ...ownedBy('apps'),
  annotations: { [`${FLUX}/${key}`]: value },
});
const kustomization = (name: string, { apiGroup, kind }, entry: string, spec = {}, owner = 'root') => ({
  metadata: { namespace: 'ns', name, ...ownedBy(owner) },
  spec,
  status: { inventory: { entries: [{ id: `ns_${entry}_${apiGroup}_${kind}` }] } },
});

function pruned(owner, objects, kept: string[] = []): string[] {
  const get = ({ name }) =>
    objects[name]?.state
      ? objects[name]
      : objects[name]
        ? { state: 'present', object: objects[name] }
        : { state: 'absent' };
  return prunedFrom(owner, new Set(kept), { get }).map(({ ref }) => ref.name);
}

const APPS = kustomization('apps', HELM_RELEASE, 'db');

test.each([
  ['is pruned', { metadata: ownedBy('apps') }, ['db']],
  ['is taken to be pruned if it cannot be read', { state: 'unknown' }, ['db']],
  ['is not if it has gone', undefined, []],
  ['stays if another Kustomization has taken it over', { metadata: ownedBy('other') }, []],
  ['stays with prune: disabled', { metadata: marked('prune', 'Disabled') }, []],
  ['stays with that as a label', { metadata: ownedBy('apps', { [`${FLUX}/prune`]: 'disabled' }) }, []],
  ['stays with reconcile: disabled', { metadata: marked('reconcile', 'disabled') }, []],
  ['stays with ssa: Ignore', { metadata: marked('ssa', 'Ignore') }, []],
])('an object that the file lacks %s', (_, db, expected) => {
  expect(pruned(APPS, { db })).toEqual(expected);
});

test('an object of the file stays', () => {
  const kept = [refId({ ...HELM_RELEASE, namespace: 'ns', name: 'db' })];
  expect(pruned(APPS, { db: { metadata: ownedBy('apps') } }, kept)).toEqual([]);
});

test.each([
  [{ prune: true }, ['apps', 'db']],
  [{ prune: false }, ['apps']],
  [{ prune: true, suspend: true }, ['apps']],
  [{ prune: true, deletionPolicy: 'Orphan' }, ['apps']],
  [{ prune: false, deletionPolicy: 'Delete' }, ['apps', 'db']],
  [{ prune: false, deletionPolicy: 'WaitForTermination' }, ['apps', 'db']],
])('removing a Kustomization with %j deletes %j', (spec, expected) => {
  const objects = { apps: { ...APPS, spec }, db: { metadata: ownedBy('apps') } };
  expect(pruned(kustomization('root', KUSTOMIZATION, 'apps'), objects)).toEqual(expected);
});

test('a Kustomization that manages itself is pruned once', () => {
  const root = kustomization('root', KUSTOMIZATION, 'root', { prune: true });
  expect(pruned(root, { root })).toEqual(['root']);
});
