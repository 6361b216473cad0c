/** A few generated histories, and those that once failed. `make generated` plays as many as you like. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Bed } from '../generated/bed.js';
import { generate } from '../generated/generate.js';
import { play, type Result } from '../generated/play.js';
import { REGRESSIONS } from '../generated/regressions.js';

const SEEDS = [7, 8, 20];
const LENGTH = 4;
const scenarios = [
  ...SEEDS.map(
    (seed) =>
      [`the history of seed ${seed} keeps the first three properties`, generate(seed, LENGTH)] as const,
  ),
  ...Object.entries(REGRESSIONS),
];

let bed: Bed;
let results: Map<string, Promise<Result>>;

// All start at once, since they share the controller's restarts.
beforeAll(async () => {
  bed = await Bed.start();
  results = new Map(scenarios.map(([name, scenario]) => [name, play(bed, scenario)]));
  void Promise.allSettled(results.values());
});
afterAll(() => bed?.stop());

test.each(scenarios)(
  '%s',
  async (name, { steps }) => {
    const { failure, counts } = await results.get(name)!;
    expect(failure).toBeUndefined();
    // A generated step may name an object that the chart does not render just then.
    const skipped = name in REGRESSIONS ? 0 : Math.min(1, counts['steps that did not apply'] ?? 0);
    expect(counts.steps ?? 0).toBe(steps.length - skipped);
  },
  300_000,
);

test('nothing that was held for a loss is forced without a record', async () => {
  const name = 'a loss that only a hook reads holds the next force';
  const { outcomes } = await results.get(name)!;
  await Promise.allSettled(results.values());
  expect(outcomes).toContain('held for a loss');
  expect(await play(bed, REGRESSIONS[name]!, outcomes)).toMatchObject({ counts: { restarts: 2 }, outcomes });
}, 300_000);
