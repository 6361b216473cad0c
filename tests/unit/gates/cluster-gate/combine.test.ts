import { expect, test } from '@jest/globals';
import { combine } from '../../../../src/gates/cluster-gate/combine.js';
import { lacks, SATISFIED, stale } from '../../domain/force/machine.js';

test('what `expect` asks for is kept apart from the plan, as it waits for no rollout', () => {
  expect(combine(lacks('y'), stale()).expected).toEqual(lacks('y').missing);
  expect(combine(SATISFIED, stale()).expected).toBeUndefined();
});

test("a hold of `expect` is among the plan's, where an approval of the others cannot pass over it", () => {
  const [allowable, final] = ['Remove', 'ObjectTerminating'].map((reason) => ({ reason }));
  const { hold, plan } = combine(lacks('y', { hold: final }), stale({ holds: [allowable] }));
  expect([hold, plan.holds]).toEqual([allowable, [allowable, final]]);
});
