import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ALLOW_ANNOTATION, policyFor } from '../../../../src/domain/trace/allowances.js';
import { PERMITS } from '../../../../src/domain/trace/harms.js';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import { verdictOf } from '../../../../src/domain/trace/verdict.js';
import type { Json } from '../../../support/api.js';

const JOB = { apiGroup: 'batch', kind: 'Job', namespace: 'shop', name: 'setup-1a' };

function judge(annotation: string | undefined, forecast: Json = {}, policy: Json = {}): Json {
  const release: Json = { metadata: { annotations: { [ALLOW_ANNOTATION]: annotation } } };
  const conclusion = {
    state: 'stale',
    changes: [{ ...JOB, action: 'Remove', fields: [] }],
    sideEffects: [],
    restarts: [],
    hooks: [],
    harms: [],
    ...forecast,
  };
  return verdictOf(JOB, conclusion, policyFor(release, { ...DEFAULT_POLICY, ...policy }), []);
}

test.each([
  ['Remove=Job/setup-1a', true],
  ['Remove=Job/setup-*', true],
  ['Remove=Job/*', true],
  ['Remove=Job/s*-*a', true],
  ['Remove=job.batch/shop/setup-1a', true],
  [' Regenerate=Secret/x ,\n Remove = Job/setup-1a,', true],
  ['Remove=Job/setup', false],
  ['Remove=Job/setup-1a*1a', false],
  ['Remove=Job/other/setup-1a', false],
  ['Remove=Job.example.com/setup-1a', false],
  ['Remove=Secret/*', false],
  ['Regenerate=Job/*', false],
])('%j allows the removal of a Job: %s', (annotation, isAllowed) => {
  const { hold, allowanceError } = judge(annotation);
  expect([hold === undefined, allowanceError]).toEqual([isAllowed, undefined]);
});

test.each([
  'Remove',
  'Remove=Job',
  'remove=Job/*',
  'Remove=*/*',
  'Remove=Job/a b',
  'WouldFail=Job/*',
  'Restart=Job/*',
])('the bad entry %j is named, allows nothing, and leaves a good one alone', (entry) => {
  expect(judge(entry)).toMatchObject({
    hold: { code: 'Remove' },
    allowanceError: expect.stringContaining(`"${entry}"`),
  });
  expect(judge(`${entry}, Remove=Job/*`).hold).toBeUndefined();
  expect(judge(entry, { state: 'fresh' }).allowanceError).toBeDefined();
});

test('it lifts no trace.deny, no hold without a word, and nothing of another object', () => {
  const changes = [JOB, { ...JOB, name: 'other' }].map((ref) => ({ ...ref, action: 'Remove', fields: [] }));
  const forecast = { changes, restarts: [JOB], harms: [{ code: 'WouldDeleteInput', object: JOB }] };
  const { plan } = judge('Remove=Job/setup-*, Restart=Job/*, WouldDeleteInput=Job/*', forecast, {
    deny: ['Restart'],
  });
  expect(plan.holds.map(({ code, object }: Json) => `${code} ${object.name}`)).toEqual([
    'WouldDeleteInput setup-1a',
    'Remove other',
    'Restart setup-1a',
  ]);
});

test('an entry with the code and the object of a hold lifts it', () => {
  fc.assert(
    fc.property(
      fc.constantFrom(...PERMITS),
      fc.stringMatching(/^[a-z0-9][a-z0-9.:*-]{0,20}$/),
      (code, name) => {
        const forecast = { changes: [], harms: [{ code, object: { ...JOB, name } }] };
        const entry = `${code}=Job/${name}`;
        expect(judge(entry, forecast, { allow: [] }).hold).toBeUndefined();
      },
    ),
    { seed: 1 },
  );
});
