import { expect, test } from '@jest/globals';
import { planOf } from '../../../../src/domain/trace/holds.js';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import { withChildren } from '../../../../src/tracer/plan/children.js';
import type { Json } from '../../../support/api.js';
import { changed, deployment, thing } from '../world.js';

const child = (name: string, value: string) =>
  thing('helm.toolkit.fluxcd.io/v2/HelmRelease', name, { spec: { values: { value } } });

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
