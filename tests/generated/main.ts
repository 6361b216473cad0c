/** Plays generated scenarios by the hundred. `--help` has the options. */
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { Bed } from './bed.js';
import { Chart } from './chart.js';
import { generate } from './generate.js';
import { play, PROPERTIES, type Result } from './play.js';
import type { Scenario } from './scenario.js';
import { kindOf, shrink, type Failing } from './shrink.js';

const USAGE = `Plays generated charts and histories against the built controller, and checks these properties:
${Object.entries(PROPERTIES)
  .map(([number, text]) => `  ${number}. ${text}.`)
  .join('\n')}

  --seed N       the first seed (1)
  --seeds N      how many scenarios to play (10)
  --length N     the steps of each (20)
  --parallel N   how many play at once (8)
  --forget N     play this many of them again, without a record and with a restart at each step (a fifth)
  --replay FILE  play the scenarios in this file instead, one line of JSON each, as a failure prints them
  --no-shrink    report failures as they were generated

RENDERGATE_TEST_HELM_CONTROLLER names a real helm-controller to use in place of the stand-in.
After Ctrl-C, the scenarios that have begun play to their end, and the totals are printed.`;

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '10' },
    length: { type: 'string', default: '20' },
    parallel: { type: 'string', default: '8' },
    forget: { type: 'string' },
    replay: { type: 'string' },
    'no-shrink': { type: 'boolean' },
    help: { type: 'boolean' },
  },
});

function numberOf(option: 'seed' | 'seeds' | 'length' | 'parallel'): number {
  if (!/^[1-9]\d*$/.test(options[option])) throw new Error(`--${option} must be a whole number from 1`);
  return Number(options[option]);
}

function scenarios(): [name: string, Scenario][] {
  if (options.replay !== undefined) {
    const lines = readFileSync(options.replay, 'utf8').trim().split('\n');
    return lines.map((line, index) => [`line ${index + 1}`, JSON.parse(line)]);
  }
  const seeds = Array.from({ length: numberOf('seeds') }, (_, index) => numberOf('seed') + index);
  return seeds.map((seed) => [`seed ${seed}`, generate(seed, numberOf('length'))]);
}

function report(name: string, { scenario, failure }: Failing): void {
  const { property, what, steps, record, log } = failure;
  console.log(
    [
      `\n${name} breaks property ${property} at step ${steps}: ${what}`,
      `Scenario: ${JSON.stringify({ ...scenario, steps: scenario.steps.slice(0, steps) })}`,
      `Template:\n${new Chart(scenario).template}`,
      `ReleaseTrace: ${JSON.stringify({ ...record, forces: record.forces?.slice(0, 1) })}`,
      `Log:\n${log.join('\n')}\n`,
    ].join('\n'),
  );
}

async function main(): Promise<boolean> {
  const all = scenarios();
  const limit = pLimit(numberOf('parallel'));
  const totals: Record<string, number> = {};
  const firstOfKind = new Map<string, [name: string, Failing]>();
  let failures = 0;
  let isInterrupted = false;
  process.once('SIGINT', () => (isInterrupted = true));
  const bed = await Bed.start();
  try {
    const played: [string, Scenario, Result['outcomes']][] = [];
    const playOne = async ([name, scenario, ordinary]: [string, Scenario, Result['outcomes']?]) => {
      if (isInterrupted) return;
      const { counts, failure, outcomes } = await play(bed, scenario, ordinary).catch((error) => {
        console.log(`${name} could not be played:`, error);
        return { counts: { 'scenarios that could not be played': 1 }, failure: undefined, outcomes: [] };
      });
      for (const [what, count] of Object.entries({
        ...counts,
        scenarios: 1,
        ...(failure && { failures: 1 }),
      })) {
        const key = ordinary ? `without a record: ${what}` : what;
        totals[key] = (totals[key] ?? 0) + count;
      }
      console.log(`${name}: ${failure ? 'FAILED' : 'ended'}; ${totals.steps ?? 0} steps in all`);
      if (!failure) return played.push([`${name}, without a record,`, scenario, outcomes]);
      report(name, { scenario, failure });
      failures++;
      if (!ordinary && !firstOfKind.has(kindOf(failure)))
        firstOfKind.set(kindOf(failure), [name, { scenario, failure }]);
    };
    await limit.map(all, playOne);
    // These restart at every step, and a restart waits for all who play. So they play among themselves.
    await limit.map(played.slice(0, Number(options.forget ?? all.length / 5)), playOne);
    console.log(
      `\nOn ${bed.flux.isReal ? 'helm-controller' : 'the stand-in'}, with ${bed.restarts} restarts of the controller:`,
    );
    for (const what of Object.keys(totals).sort())
      console.log(`${String(totals[what]).padStart(7)}  ${what}`);

    await limit.map(
      options['no-shrink'] || isInterrupted ? [] : firstOfKind.values(),
      async ([name, failing]) => {
        report(
          `Shrunk, ${name}`,
          await shrink(failing, async (scenario) => (await play(bed, scenario)).failure),
        );
      },
    );
  } finally {
    await bed.stop();
  }
  for (const crash of bed.crashes) console.log(crash);
  return (
    failures + bed.crashes.length === 0 &&
    !Object.keys(totals).some((what) => what.includes('could not be played'))
  );
}

if (options.help) console.log(USAGE);
else process.exitCode = (await main()) ? 0 : 1;
