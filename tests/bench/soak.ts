import { join } from 'node:path';
import { eventually, sleep } from '../support/eventually.js';
import { Metrics } from '../support/metrics.js';
import { ROOT } from '../support/processes.js';
import { TcpRelay } from '../support/relay-tcp.js';
import type { Controller } from '../support/rendergate.js';
import { mib, number, type Row } from './report.js';
import { MIB, peakRss, reconnect, Site, UNTHROTTLED, WATCH_LIFE_MS } from './site.js';

const REPAIRS_PER_RECONNECT = 10;
const WARM_UP_RECONNECTS = 20;
const RECONNECTS_PER_QUARTER = 50;

export async function soak(): Promise<Row[]> {
  const site = await Site.start();
  const story = await site.story('soak');
  const relay = site.keep(await TcpRelay.start(site.cluster));
  const preload = JSON.stringify(join(ROOT, 'tests/bench/collect-on-signal.cjs'));
  const controller = await site.controller({
    kubeconfig: site.cluster.writeKubeconfig({ server: relay.url }),
    env: { ...story.env, NODE_OPTIONS: `--expose-gc --require=${preload}` },
    args: [UNTHROTTLED, '--debounce=0'],
  });

  const stretch = async (reconnects: number) => {
    for (let done = 0; done < reconnects; done++) {
      const matured = sleep(WATCH_LIFE_MS);
      for (let repairs = 0; repairs < REPAIRS_PER_RECONNECT; repairs++) await site.repair(story);
      await matured;
      await reconnect(relay, controller, 2);
    }
    return { ...(await holdings(controller, site)), sockets: relay.open };
  };
  const marks = [await stretch(WARM_UP_RECONNECTS)];
  for (let quarter = 0; quarter < 4; quarter++) marks.push(await stretch(RECONNECTS_PER_QUARTER));

  const row = (measure: string, key: keyof (typeof marks)[number], slack = 0): Row => ({
    measure,
    target: slack ? `flat, within ${slack} MiB` : 'flat',
    figure: marks.map((mark) => number(mark[key], slack ? 2 : 0)).join(', '),
    met: marks.at(-1)![key] <= marks[0]![key] + slack,
  });
  return [
    row('Heap after a full collection, MiB', 'heap', 1),
    row('Sockets to the API server', 'sockets'),
    row('Watches, as rendergate counts them', 'watches'),
    row('Watches, as the API server counts them', 'served'),
    { measure: 'Peak RSS', figure: mib(await peakRss(controller)) },
  ];
}

async function holdings(controller: Controller, { cluster }: Site) {
  const collections = controller.stdout.length;
  controller.signal('SIGUSR2');
  await eventually(() => controller.stdout.length > collections);
  const metrics = await controller.metrics();
  const server = new Metrics(await cluster.api.request('GET', '/metrics'));
  return {
    heap: metrics.value('nodejs_heap_size_used_bytes')! / MIB,
    watches: metrics.value('rendergate_watches')!,
    // Nobody else watches a single object.
    served: server.value('apiserver_longrunning_requests', { verb: 'WATCH', scope: 'resource' })!,
  };
}
