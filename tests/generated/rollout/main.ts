/** Plays generated rollouts, one for each seed. */
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { play, startBed } from './play.js';
import { generate } from './scenario.js';

const USAGE = `Gives several releases a bad input, and checks that it reaches at most two, and that its correction reaches all.

  --seed N      the first seed (1)
  --seeds N     how many rollouts to play (10)
  --parallel N  how many play at once, each with a controller of its own (2)

RENDERGATE_TEST_HELM_CONTROLLER names a real helm-controller to use in place of the stand-in.`;

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '10' },
    parallel: { type: 'string', default: '2' },
    help: { type: 'boolean' },
  },
});

function positive(option: 'seed' | 'seeds' | 'parallel'): number {
  if (!/^[1-9]\d*$/.test(options[option])) throw new Error(`--${option} must be a whole number from 1`);
  return Number(options[option]);
}

async function countFailures(): Promise<number> {
  const seeds = Array.from({ length: positive('seeds') }, (_, index) => positive('seed') + index);
  const limit = pLimit(positive('parallel'));
  const { bed, stop } = await startBed();
  let failures = 0;
  await limit
    .map(seeds, (seed) =>
      play(bed, `seed${seed}`, generate(seed)).then(
        ({ reached }) => console.log(`seed ${seed}: reached ${reached}: ${JSON.stringify(generate(seed))}`),
        (error) => console.log(`seed ${seed} is failure ${++failures}: ${error.message}`),
      ),
    )
    .finally(stop);
  console.log(
    `${failures} of ${seeds.length} failed on ${bed.flux.isReal ? 'helm-controller' : 'the stand-in'}.`,
  );
  return failures;
}

if (options.help) console.log(USAGE);
else process.exitCode = Math.min(await countFailures(), 1);
