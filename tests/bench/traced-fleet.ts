import { CONFIG_MAP, object, type Manifest } from '../support/api.js';
import { clusterGate } from '../support/cluster-gates.js';
import { customKind, installCrds } from '../support/crds.js';
import { eventually, found, sleep } from '../support/eventually.js';
import { Flux } from '../support/flux.js';
import { output } from '../support/processes.js';
import { Controller } from '../support/rendergate.js';
import { copyReleases, inputOf, installRelease, namespaceOf, smallCharts, TRACED } from './many-releases.js';
import { duration, median, mib, number, type Row } from './report.js';
import { MS_PER_TICK, peakRss, processorMs, Site, UNTHROTTLED, untilSatisfied } from './site.js';

const [FEW, MANY] = [60, 1000];
const CHANGES = 9;
/** The release whose input changes. It has a lookup, is among the first to be traced, and is not one that is copied. */
const PROBE = 5;
/** Longer than a tick. */
const REST_MS = 65_000;
/** Longer than rendergate goes on looking for the APIs of a new CRD. */
const CRD_MS = 7000;

/** Tracing a fleet. Helm really runs, and processor time is read from /proc, so this needs Linux. */
export async function fleet(): Promise<Row[]> {
  const site = await Site.start();
  const { api, kubeconfig } = site.cluster;
  const flux = site.keep(await Flux.start(site.cluster));
  const charts = smallCharts();
  const releases: Manifest[] = [];
  for (let index = 0; index < FEW; index++) releases.push(await installRelease(flux, charts, index));
  await api.apply(clusterGate('traced', { target: { selector: { matchLabels: TRACED } }, trace: {} }));
  const unit = await helmTemplateMs(charts[2]!);
  const units = (ms: number) => `${number(ms / unit, 1)} units`;
  const start = () => site.keep(new Controller({ kubeconfig, args: [UNTHROTTLED, '--trace'] }));

  let changes = 0;
  const react = async (index: number) => {
    const release = releases[index]!;
    const [forces, began] = [flux.forces(release).length, performance.now()];
    await api.apply(inputOf(index, `value-${++changes}`));
    const { at } = await found(() => flux.forces(release)[forces]);
    await eventually(
      async () =>
        (await api.get(object(CONFIG_MAP, `${namespaceOf(index)}/output`))).data.value === `value-${changes}`,
    );
    await flux.idle(release);
    return at - began;
  };
  /** The last of the releases that Flux sees, by name, loses an object while no controller runs. */
  const repairAtStart = async (release: Manifest) => {
    const lost = object(CONFIG_MAP, `${release.metadata.namespace}/output`);
    await api.delete(lost);
    const [began, controller] = [performance.now(), start()];
    await eventually(() => api.exists(lost), { timeout: 300_000 });
    return { controller, ms: performance.now() - began };
  };

  let controller = start();
  await untilSatisfied(controller, FEW);
  const startUp = processorMs(controller) / FEW;
  const beforeCrd = processorMs(controller);
  await installCrds(api, [customKind('unasked.example.com/v1', 'Unasked')]);
  await sleep(CRD_MS);
  const crd = processorMs(controller) - beforeCrd;
  const idle = [];
  for (let change = 0; change < CHANGES; change++) {
    idle.push(await react(PROBE));
    await untilSatisfied(controller, FEW);
    await sleep(500);
  }
  await controller.stop();
  const few = await repairAtStart(releases.at(-1)!);
  await few.controller.stop();

  await copyReleases(api, FEW, MANY - 1);
  const many = await repairAtStart(await installRelease(flux, charts, MANY - 1));
  controller = many.controller;
  const busy = [];
  const queued = async () => (await controller.metric('rendergate_trace_queue_depth'))!;
  const probeIsTraced = (times: number) =>
    eventually(
      () => controller.logs({ target: new RegExp(namespaceOf(PROBE)), standing: 'in sync' }).length > times,
    );
  for (let change = 0; change < CHANGES && (await probeIsTraced(change), await queued()) > FEW; change++)
    busy.push(await react(PROBE));
  await eventually(() => untilSatisfied(controller, MANY), { timeout: 400_000 });
  const renders = async () => (await controller.metric('rendergate_renders_total'))!;
  await sleep(3000);
  const beforeRest = await renders();
  await sleep(REST_MS);
  const [rested, rss] = [(await renders()) - beforeRest, await peakRss(controller)];

  await controller.stop();
  controller = start();
  await untilSatisfied(controller, MANY);
  const [restart, rerendered] = [processorMs(controller) / MANY, (await renders()) ?? 0];

  const reaction = median(idle);
  return [
    { measure: 'The unit: processor time of one `helm template`', figure: duration(unit) },
    {
      measure: 'A changed input to its force, p50',
      target: '6 units',
      figure: `${duration(reaction)}, ${units(reaction)}`,
      met: reaction <= 6 * unit,
    },
    {
      measure: 'Processor time at start-up, for each of 60 releases',
      target: '2 units',
      figure: units(startUp),
      met: startUp <= 2 * unit,
    },
    {
      measure: 'Processor time for a CRD that no chart asks for',
      target: '10 units',
      figure: units(crd),
      met: crd <= 10 * unit,
    },
    {
      measure: 'From the start to the repair of a lost object, among 60; 1,000',
      target: '6 s',
      figure: `${duration(few.ms)}; ${duration(many.ms)}`,
      met: Math.max(few.ms, many.ms) <= 6000,
    },
    {
      measure: 'A changed input while 1,000 are traced, p50',
      target: '3 times idle',
      figure: `${duration(median(busy))}, ${number(median(busy) / reaction, 1)} times`,
      met: median(busy) <= 3 * reaction,
    },
    { measure: 'Renders of 1,000 releases at rest', target: '0', figure: number(rested), met: rested === 0 },
    {
      measure: 'A restart with 1,000 unchanged releases: renders; processor time for each',
      target: '0; 0.2 units',
      figure: `${number(rerendered)}; ${number(restart / unit, 2)} units`,
      met: rerendered === 0 && restart <= 0.2 * unit,
    },
    { measure: 'Peak RSS with 1,000 releases', target: '160 MiB', figure: mib(rss), met: rss <= 160 },
  ];
}

async function helmTemplateMs(chart: string): Promise<number> {
  const runs = 30;
  const script = `for _ in $(seq ${runs}); do helm template app "$0" >/dev/null; done; cut -d ' ' -f 16,17 /proc/$$/stat`;
  const ticks = (await output('sh', ['-c', script, chart])).trim().split(' ');
  return ((Number(ticks[0]) + Number(ticks[1])) * MS_PER_TICK) / runs;
}
