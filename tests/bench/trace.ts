import { join } from 'node:path';
import { CONFIG_MAP, object } from '../support/api.js';
import { clusterGate } from '../support/cluster-gates.js';
import { BUCKET_CLAIM } from '../support/crds.js';
import { eventually, found, sleep } from '../support/eventually.js';
import { Flux } from '../support/flux.js';
import { ROOT } from '../support/processes.js';
import { duration, median, number, type Row } from './report.js';
import { Site, UNTHROTTLED, untilSatisfied } from './site.js';

const CHANGES = 10;
const WRITES = 200;
const WRITE_EVERY_MS = 50;
/** Longer than a tick. */
const IDLE_MS = 65_000;
const QUIET_MS = 3000;

/** Here Helm really runs: in rendergate to trace, and in the stand-in for Flux to upgrade. */
export async function trace(): Promise<Row[]> {
  const site = await Site.start();
  const { api } = site.cluster;
  const flux = site.keep(await Flux.start(site.cluster));
  const input = (value: string) => object(CONFIG_MAP, 'traced/app-input', { data: { value } });
  const claim = object(BUCKET_CLAIM, 'traced/claim', { spec: { protocols: ['S3'] } });
  await api.ensureNamespace('traced');
  await api.applyAll([input('first'), claim]);
  await api.patchStatus(claim, { bucketReady: true, bucketName: 'bucket' });
  const chart = join(ROOT, 'tests/support/charts/traced');
  const release = await flux.install({ id: 'traced/app', chart, values: { claim: 'claim' } });
  await api.apply(clusterGate('traced', { target: { namespace: 'traced', name: 'app' }, trace: {} }));
  const controller = await site.controller({ targets: 1, args: [UNTHROTTLED, '--trace'] });

  const renders = async () => (await controller.metric('rendergate_renders_total'))!;
  const rendersAtRest = async (quietMs: number) => {
    await eventually(async () => {
      await untilSatisfied(controller, 1);
      const before = await renders();
      await sleep(quietMs);
      return (await renders()) === before;
    });
    return renders();
  };

  const reactions = [];
  for (let change = 0; change < CHANGES; change++) {
    await rendersAtRest(1000);
    const start = performance.now();
    await api.apply(input(`value-${change}`));
    reactions.push((await found(() => flux.forces(release)[change])).at - start);
    await flux.idle(release);
  }

  const beforeIdle = await rendersAtRest(QUIET_MS);
  await sleep(IDLE_MS);
  const beforeWrites = await renders();
  for (let write = 0; write < WRITES; write++) {
    await Promise.all([
      api.patchStatus(claim, { bucketReady: write % 2 === 0, probe: write }),
      sleep(WRITE_EVERY_MS),
    ]);
  }
  const [idle, churn] = [beforeWrites - beforeIdle, (await rendersAtRest(QUIET_MS)) - beforeWrites];
  const slowest = Math.max(...reactions);
  const needless = flux.forces(release).length - CHANGES;
  return [
    {
      measure: 'An input’s change to the force',
      target: 'at most 5 s',
      figure: `p50 ${duration(median(reactions))}, slowest ${duration(slowest)}`,
      met: slowest <= 5000,
    },
    { measure: 'Renders while idle', target: '0', figure: number(idle), met: idle === 0 },
    {
      measure: 'Renders for 200 irrelevant status writes',
      target: 'at most 10',
      figure: number(churn),
      met: churn <= 10,
    },
    {
      measure: 'Forces that no change called for',
      target: '0',
      figure: number(needless),
      met: needless === 0,
    },
  ];
}
