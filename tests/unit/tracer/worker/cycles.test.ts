import { expect, test } from '@jest/globals';
import { Cycles } from '../../../../src/tracer/worker/cycles.js';
import type { Json } from '../../../support/api.js';

const output = (name: string) => ({ apiGroup: '', kind: 'ConfigMap', namespace: 'x', name });

/** `stale` finds a release stale because these ConfigMaps changed, and gives its hold. Each release writes the one of its name. */
function fleet() {
  const cycles = new Cycles();
  const revisions: Record<string, number> = {};
  let version = 0;
  const stale = (
    name: string,
    causes: string[],
    { action = 'Change', cluster = '', isUpgraded = true } = {},
  ) => {
    const revision = (revisions[name] = (revisions[name] ?? 0) + Number(isUpgraded));
    const inputs = causes.map(output);
    const conclusion: Json = {
      state: 'stale',
      revision,
      causes: inputs,
      lookups: inputs,
      changes: [{ ...output(name), action, fields: ['data.sum'] }],
      sideEffects: [],
      harms: [],
    };
    const spec = cluster ? { kubeConfig: { secretRef: { name: cluster } } } : {};
    const release: Json = { metadata: { namespace: 'x', name }, spec };
    const outside = new Map([['input', [String(++version)]]]);
    const judged: Json = cycles.judge(release, conclusion, outside);
    return judged.harms[0]?.detail;
  };
  const rounds = (count: number, names: string[]) =>
    Array.from({ length: count }, () =>
      names.map((name, index) => stale(name, [names.at(index - 1)!])),
    ).flat();
  return { stale, rounds };
}

test.each([
  [['a', 'b'], 'HelmRelease/x/a -> HelmRelease/x/b -> HelmRelease/x/a'],
  [['a', 'b', 'c'], 'HelmRelease/x/a -> HelmRelease/x/b -> HelmRelease/x/c -> HelmRelease/x/a'],
])('the cycle %j is held after three rounds, and named', (names, cycle) => {
  const { stale, rounds } = fleet();
  expect(rounds(3, names).filter(Boolean)).toEqual([]);
  expect(stale('a', [names.at(-1)!])).toContain(cycle);
  expect(stale('a', [names.at(-1)!], { isUpgraded: false })).toContain(cycle);
});

test('a change from outside, or a deleted object, still gets its force', () => {
  const { stale, rounds } = fleet();
  rounds(3, ['a', 'b']);
  expect(stale('a', ['b', 'outside'])).toBeUndefined();
  expect(stale('a', ['b'], { action: 'Restore', isUpgraded: false })).toBeUndefined();
});

test.each<[string, (stale: ReturnType<typeof fleet>['stale']) => unknown[]]>([
  ['each round starts with a change from outside', (stale) => [stale('a', ['outside']), stale('b', ['a'])]],
  [
    "someone edits the other's object again and again",
    (stale) => [stale('a', ['b']), stale('a', ['b']), stale('b', ['a'])],
  ],
  [
    'the objects are in two clusters',
    (stale) => [stale('a', ['b']), stale('b', ['a'], { cluster: 'other' })],
  ],
])('nothing is held where %s', (_, round) => {
  const { stale } = fleet();
  expect(
    Array.from({ length: 10 }, () => round(stale))
      .flat()
      .filter(Boolean),
  ).toEqual([]);
});
