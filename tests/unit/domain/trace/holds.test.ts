import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { DISRUPTIONS, PERMITS } from '../../../../src/domain/trace/harms.js';
import { planOf } from '../../../../src/domain/trace/holds.js';
import { ACTIONS, DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import type { Json } from '../../../support/api.js';

const ref = { apiGroup: '', kind: 'Thing', name: 'a' };

test('a plan is held exactly for each word that it needs and the gate lacks, or denies', () => {
  const words = fc.subarray([...PERMITS]);
  fc.assert(
    fc.property(
      words,
      words,
      fc.subarray([...DISRUPTIONS]),
      fc.subarray([...DISRUPTIONS]),
      (needed, allow, done, deny) => {
        const isAction = (word: string) => ACTIONS.some((action) => action === word);
        const forecast: Json = {
          changes: [],
          sideEffects: needed.filter(isAction).map((action) => ({ ...ref, action })),
          harms: needed.filter((word) => !isAction(word)).map((code) => ({ code, object: ref })),
          restarts: done.includes('Restart') ? [ref] : [],
          hooks: done.includes('RunHook') ? [ref] : [],
        };
        const named = planOf(forecast, { ...DEFAULT_POLICY, allow, deny }).holds.map(({ code }) => code);
        expect(named.sort()).toEqual(
          [
            ...needed.filter((word) => !allow.includes(word)),
            ...done.filter((word) => deny.includes(word)),
          ].sort(),
        );
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
