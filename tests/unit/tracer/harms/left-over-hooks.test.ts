import { expect, test } from '@jest/globals';
import type { Json } from '../../../support/api.js';
import { annotated, changed, hook, thing } from '../world.js';

const job = (image: string) =>
  annotated(hook(thing('batch/v1/Job', 'migrate', { spec: { image } }), 'pre-install,pre-upgrade'), {
    'helm.sh/hook-delete-policy': 'hook-failed',
  });

test.each<[string, (value: string) => string, Json | undefined, boolean]>([
  ['stays the same', () => 'fixed', undefined, false],
  ['would get another spec', (value) => value, undefined, true],
  ['has failed', () => 'fixed', { status: { conditions: [{ type: 'Failed', status: 'True' }] } }, true],
  [
    'has a field that another writer changed',
    () => 'fixed',
    { metadata: { annotations: { 'helm.sh/hook': 'x' } } },
    true,
  ],
])('without a dry run, a left-over hook Job that %s is in the way: %#', async (_, image, edit, isHeld) => {
  const world = await changed((_, value) => [job(image(value))]);
  if (edit) world.patch(job(''), edit);
  const { plan } = await world.trace();
  expect(plan!.holds.some(({ code }) => code === 'HookExists')).toBe(isHeld);
});
