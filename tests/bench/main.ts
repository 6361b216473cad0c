/** `make bench`, or `make bench ARGS='reaction idle'`. It prints Markdown for docs/performance.md. */
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { output } from '../support/processes.js';
import { buckets, scale, selectors } from './fleet.js';
import { idle } from './idle.js';
import { list } from './long-list.js';
import { memory } from './memory.js';
import { noise } from './noise.js';
import { reaction } from './reaction.js';
import { duration, number, table, type Row } from './report.js';
import { Site } from './site.js';
import { soak } from './soak.js';
import { spokes } from './spokes.js';
import { survey } from './survey.js';
import { command } from './trace-command.js';
import { trace } from './trace.js';
import { fleet } from './traced-fleet.js';

const SECTIONS = new Map(
  Object.entries({
    reaction,
    idle,
    memory,
    soak,
    scale,
    selectors,
    buckets,
    trace,
    fleet,
    list,
    noise,
    command,
    spokes,
    survey,
  }),
);

const names = process.argv.length > 2 ? process.argv.slice(2) : [...SECTIONS.keys()];
const unknown = names.find((name) => !SECTIONS.has(name));
if (unknown !== undefined) {
  console.error(
    `No section is named ${JSON.stringify(unknown)}. There are: ${[...SECTIONS.keys()].join(', ')}.`,
  );
  process.exit(2);
}

const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${number(totalmem() / 2 ** 30)} GiB, ${type()}`;
const server = (await output('kube-apiserver', ['--version'])).trim();
console.log(`Measured on ${machine}, with Node ${process.version} and ${server}.`);

const rows: Row[] = [];
for (const name of names) {
  const start = performance.now();
  console.error(`\nRunning ${name}…`);
  const section = await SECTIONS.get(name)!()
    .catch((error): Row[] => {
      console.error(error);
      return [{ measure: 'The section runs to its end', figure: 'it failed', met: false }];
    })
    .finally(Site.stopAll);
  console.error(`It took ${duration(performance.now() - start)}.`);
  console.log(`\n### ${name}\n\n${table(section)}`);
  rows.push(...section);
}

const count = (met: boolean) => rows.filter((row) => row.met === met).length;
console.log(`\n${count(true)} targets met, ${count(false)} missed.`);
process.exitCode = count(false) === 0 ? 0 : 1;
