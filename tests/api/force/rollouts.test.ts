/** Two generated rollouts. `make rollouts` plays as many as you like. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { play, startBed } from '../../generated/rollout/play.js';
import { generate } from '../../generated/rollout/scenario.js';

let started: Awaited<ReturnType<typeof startBed>>;
beforeAll(async () => (started = await startBed()));
afterAll(() => started?.stop());

// Between them, these have pods that crash, copies of the input, restarts, and broken releases that are deleted.
test.concurrent.each([1, 4])(
  'a bad input reaches two releases, and its correction all (seed %d)',
  async (seed) => expect(await play(started.bed, `seed${seed}`, generate(seed))).toEqual({ reached: 2 }),
  300_000,
);
