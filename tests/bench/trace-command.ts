import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'yaml';
import { Flux } from '../support/flux.js';
import { output, ROOT } from '../support/processes.js';
import { rendergate } from '../support/rendergate.js';
import { duration, median, number, type Row } from './report.js';
import { Site } from './site.js';

const RUNS = 5;

/** `trace` on releases that are in sync. RENDERGATE_BENCH_CHARTS names a folder of charts, each with any NAME.values.yaml beside it. */
export async function command(): Promise<Row[]> {
  const folder = process.env.RENDERGATE_BENCH_CHARTS;
  const charts = folder
    ? readdirSync(folder)
        .map((name) => join(folder, name))
        .filter((path) => existsSync(join(path, 'Chart.yaml')))
    : [join(ROOT, 'charts/rendergate')];
  const site = await Site.start();
  const flux = site.keep(await Flux.start(site.cluster));
  const [ratios, rows]: [number[], Row[]] = [[], []];
  for (const chart of charts) {
    const [name, file] = [basename(chart), `${chart}.values.yaml`];
    const values = existsSync(file) ? parse(readFileSync(file, 'utf8')) : undefined;
    await flux.install({ id: `${name}/app`, chart, values, spec: { install: { disableHooks: true } } });
    const [traces, templates] = [[], []] as number[][];
    for (let run = 0; run < RUNS; run++) {
      templates!.push(
        await timed(output('helm', ['template', 'app', chart, ...(values ? ['-f', file] : [])])),
      );
      const traced = rendergate(['trace', `${name}/app`, `--kubeconfig=${site.cluster.kubeconfig}`]);
      traces!.push(await timed(traced));
      if ((await traced).code !== 0) throw new Error(`${name} is not in sync:\n${(await traced).stdout}`);
    }
    const [trace, template] = [median(traces!), median(templates!)];
    ratios.push(trace / template);
    rows.push({
      measure: `${name}: \`trace\`; \`helm template\``,
      figure: `${duration(trace)}; ${duration(template)}`,
      ...(name === 'harbor' && { target: '3 times', met: trace <= 3 * template }),
    });
  }
  const ratio = median(ratios);
  const figure = `${number(ratio, 1)} times`;
  const measure = `\`trace\` against \`helm template\`, median of ${charts.length} charts`;
  // The target is for public charts, which the repository does not have.
  return [...rows, { measure, figure, ...(folder && { target: '6 times', met: ratio <= 6 }) }];
}

async function timed(work: Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work;
  return performance.now() - start;
}
