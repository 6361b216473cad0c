import { expect, test } from '@jest/globals';
import { SecretBudget } from '../../../../src/app/reads/secret-budget.js';

const MIB = 2 ** 20;

test.each([
  [32, 200],
  [128, 2048],
  [256, 4778],
])('under a memory limit of %i MiB, all gates together get %i Secret watches', (limit, watches) => {
  const budget = new SecretBudget(limit * MIB);
  budget.count('first', watches / 2);

  expect(budget.refuse('second', watches / 2)).toBeUndefined();
  expect(budget.refuse('second', watches / 2 + 1)).toMatchObject({
    reason: 'LimitExceeded',
    message: expect.stringContaining(`the ${watches} Secrets that fit the memory limit`),
  });
});

test.each([undefined, 0])('without a memory limit (%s), each gate gets 5,000 of its own', (limit) => {
  const budget = new SecretBudget(limit);
  budget.count('first', 5000);

  expect(budget.refuse('second', 5000)).toBeUndefined();
  expect(budget.refuse('first', 1)?.message).toBe('the gate would watch more than 5000 Secrets');
});

test('a watch that closes makes room for another', () => {
  const budget = new SecretBudget(32 * MIB);
  budget.count('first', 200);
  budget.count('first', -1);

  expect(budget.refuse('second', 1)).toBeUndefined();
  expect(budget.refuse('second', 2)).toBeDefined();
});
