import { expect, test } from '@jest/globals';
import { planOf } from '../../../../src/domain/trace/holds.js';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import { withChildren } from '../../../../src/tracer/plan/children.js';
import type { Json } from '../../../support/api.js';
import { changed, deployment, thing } from '../world.js';

const child = (name: string, value: string) =>
  thing('helm.toolkit.fluxcd.io/v2/HelmRelease', name, { spec: { values: { value } } });

async function planOfParent(make: (value: string) => Json[], aggregated = false) {
  const parent: Json = await (await changed((_, value) => make(value))).trace();
  if (aggregated) parent.upgrade.live.notSent = parent.upgrade.trackedObjects.slice(1).map(({ ref }) => ref);
  const context: Json = { release: {}, request: { edit: {} }, options: {} };
  const { conclusion }: Json = await withChildren(parent, context, () => Promise.reject(new Error('traced')));
  return planOf(conclusion, DEFAULT_POLICY);
}

test('a new child is named in a note, and adds no hold', async () => {
  const make = (value: string) => [value === 'two' && child('late', value)];
  const [plan, alone] = [await planOfParent(make), await (await changed((_, value) => make(value))).trace()];
  expect(plan.notes).toContainEqual(expect.stringContaining('HelmRelease/shop/late'));
  expect(plan.holds).toEqual(alone.plan!.holds);
});

test.each<[string, (value: string) => Json, string[]]>([
  ['is held if its spec changes', (value) => ({ spec: { value } }), ['Unproven']],
  ['is not held if it stays, like the backup Bucket of Cozystack', () => ({ spec: { value: 'same' } }), []],
  ['is not held for a label', (value) => ({ metadata: { labels: { value } }, spec: {} }), []],
])('an object of an aggregated API %s', async (_, body, codes) => {
  const { holds } = await planOfParent(
    (value) => [thing('apps.cozystack.io/v1/Bucket', 'b', body(value))],
    true,
  );
  expect(holds.map(({ code }) => code)).toEqual(codes);
});

/** Each child's trace is that of a release which restarts a Deployment, with `more` laid over it. */
async function planned(more: Json, count = 1, release: Json = {}) {
  const names = Array.from({ length: count }, (_, index) => `child-${index}`);
  const parent = await (await changed((_, value) => names.map((name) => child(name, value)))).trace();
  const restarting = await (await changed((_, value) => [deployment('web', { image: value })])).trace();
  const context: Json = {
    release,
    request: {},
    options: {},
    sources: {
      hub: {
        read: async (use: Json) =>
          use({ get: () => ({ state: 'present' }), list: () => ({ state: 'present', items: [] }) }),
      },
    },
  };
  const { conclusion }: Json = await withChildren(parent, context, async () => ({ ...restarting, ...more }));
  return planOf(conclusion, { ...DEFAULT_POLICY, deny: ['Restart'] });
}

test('a child that Flux would not upgrade adds nothing', async () => {
  expect(await planned({ action: 'none' })).toMatchObject({ sideEffects: [], restarts: [], holds: [] });
});

test("a restart in another cluster can be denied, and is not looked for in the parent's", async () => {
  expect(await planned({ cluster: 'shop/spoke' })).toMatchObject({
    restarts: [],
    holds: [{ code: 'Restart' }],
  });
});

test.each([
  ['the child of a remote release', 1, { hasKubeConfig: true }, 'child-0'],
  ['the 21st child', 21, {}, 'child-20'],
])('%s holds the force', async (_, count, release, name) => {
  const { holds } = await planned({ action: 'none' }, count, release);
  expect(holds).toMatchObject([{ code: 'Unproven', object: { name } }]);
});

test.each([
  ['Tracing', false],
  ['ApiError', true],
])('a child that is %s for now leaves the parent without a plan', async (reason, provisional) => {
  const conclusion = { state: 'unknown', reason, message: '' };
  await expect(planned({ conclusion, provisional })).rejects.toMatchObject({ reason, nature: 'transient' });
});
