import { join } from 'node:path';
import { CONFIG_MAP, object } from '../support/api.js';
import { clusterGate } from '../support/cluster-gates.js';
import { eventually, sleep } from '../support/eventually.js';
import { Flux } from '../support/flux.js';
import { document, inlineChart } from '../support/inline-chart.js';
import { ROOT } from '../support/processes.js';
import { duration, mib, type Row } from './report.js';
import { createMany, peakRss, Site, UNTHROTTLED } from './site.js';

const MEMBERS = 5000;
const PEERS = document(
  'v1/ConfigMap',
  'peers',
  `data:{{ range (lookup "v1" "ConfigMap" "members" "").items }}
  {{ .metadata.name }}: {{ (.data | default dict).address | default "none" | quote }}{{ end }}`,
);

/** A chart that renders a key for each of 5,000 looked-up objects. */
export async function list(): Promise<Row[]> {
  const site = await Site.start();
  const { api } = site.cluster;
  const flux = site.keep(await Flux.start(site.cluster));
  const member = (index: number, data: object) =>
    object(CONFIG_MAP, `members/member-${index}`, { metadata: { labels: { zone: `z${index % 3}` } }, data });
  await api.ensureNamespace('members');
  await createMany(MEMBERS, (index) => api.apply(member(index, { address: `host-${index}`, port: '80' })));
  const release = await flux.install({ id: 'list/app', chart: inlineChart(PEERS) });
  const gate = await api.apply(
    clusterGate('list', { target: { namespace: 'list', name: 'app' }, trace: {} }),
  );
  const env = { NODE_OPTIONS: `--require=${JSON.stringify(join(ROOT, 'tests/bench/longest-block.cjs'))}` };
  const controller = await site.controller({ targets: 1, args: [UNTHROTTLED, '--trace'], env });
  const reaches = (reason: string) =>
    eventually(async () => (await api.get(gate)).status.targets?.[0]?.reason === reason);

  /** Since the call before. */
  const longestBlock = async () => {
    const { length } = controller.stdout;
    controller.signal('SIGUSR2');
    await eventually(() => controller.stdout.length > length);
    return Number(controller.stdout.slice(length));
  };
  const blocks = [];
  const changes = [
    [
      () => api.apply(member(1, { address: 'moved', port: '80' })),
      () => eventually(() => flux.forces(release).length === 1),
    ],
    [() => api.delete(member(2, {})), () => reaches('InputSettling')],
    [() => api.apply(member(3, { port: '80' })), () => reaches('FallBack')],
  ] as const;
  for (const [index, [change, effect]] of changes.entries()) {
    await longestBlock();
    await change();
    await effect();
    if (index === 0) {
      await flux.idle(release);
      await eventually(async () => (await api.get(gate)).status.targets === undefined);
    }
    await sleep(1000);
    blocks.push(await longestBlock());
  }
  return [
    {
      measure: 'Longest block of the event loop when one of 5,000 members changes; goes; loses a value',
      target: '200 ms',
      figure: blocks.map((ms) => duration(ms)).join('; '),
      met: Math.max(...blocks) <= 200,
    },
    { measure: 'Peak RSS', figure: mib(await peakRss(controller)) },
  ];
}
