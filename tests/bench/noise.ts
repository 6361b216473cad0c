import { object, SECRET, type Manifest } from '../support/api.js';
import { clusterGate } from '../support/cluster-gates.js';
import { found, sleep } from '../support/eventually.js';
import { Flux } from '../support/flux.js';
import { configMap, INPUT, inlineChart, secret } from '../support/inline-chart.js';
import { TRACED } from './many-releases.js';
import { duration, number, type Row } from './report.js';
import { processorMs, Site, UNTHROTTLED, untilSatisfied } from './site.js';

const [RELEASES, NODES] = [60, 20];
const NODE = { apiVersion: 'v1', kind: 'Node' };
const MINUTE_MS = 60_000;
/** Long enough for the waits between the traces of a noisy input to reach their longest. */
const CHURN_MS = 30_000;

const RANDOM =
  `${INPUT}{{ $ca := genCA "ca" 1 }}` +
  secret('random', { password: 'randAlphaNum 16', crt: '$ca.Cert', at: 'now', value: '$input.value' });
const LISTS_NODES = `{{ $ips := list }}{{ range (lookup "v1" "Node" "" "").items }}
{{- $ips = append $ips (first .status.addresses).address }}{{ end }}${configMap('nodes', { ips: 'join "," $ips' })}`;
const LISTS_SECRETS = `{{ $found := "none" }}{{ range (lookup "v1" "Secret" "churn" "").items }}
{{- if eq .metadata.name "wanted" }}{{ $found = .data.value }}{{ end }}{{ end }}${configMap('output', { value: '$found' })}`;

/** What varies without mattering: random output, the heartbeats of Nodes, and other members of a list. */
export async function noise(): Promise<Row[]> {
  const site = await Site.start();
  const { api } = site.cluster;
  const flux = site.keep(await Flux.start(site.cluster));
  const install = (id: string, chart: string) => flux.install({ id, chart, metadata: { labels: TRACED } });
  await install('random/app', inlineChart(RANDOM));
  await api.apply(clusterGate('traced', { target: { selector: { matchLabels: TRACED } }, trace: {} }));
  const controller = await site.controller({ targets: 1, args: [UNTHROTTLED, '--trace'] });
  const renders = (await controller.metric('rendergate_renders_total'))!;

  const beat = (index: number) =>
    api.patchStatus(object(NODE, `node-${index}`), {
      addresses: [{ type: 'InternalIP', address: `127.77.1.${index}` }],
      conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }],
    });
  for (let index = 0; index < NODES; index++)
    await api.apply(object(NODE, `node-${index}`)).then(() => beat(index));
  const listsNodes = inlineChart(LISTS_NODES);
  for (let index = 0; index < RELEASES; index++) await install(`nodes-${index}/app`, listsNodes);
  await untilSatisfied(controller, RELEASES + 1);
  const minuteOfHeartbeats = async () => {
    const before = processorMs(controller);
    for (let index = 0; index < NODES; index++) await Promise.all([beat(index), sleep(MINUTE_MS / NODES)]);
    return processorMs(controller) - before;
  };
  await minuteOfHeartbeats();
  const heartbeats = await minuteOfHeartbeats();

  const member = (name: string, value = 'x'): Manifest =>
    object(SECRET, `churn/${name}`, { stringData: { value } });
  await api.ensureNamespace('churn');
  await api.applyAll([member('wanted', 'first'), member('other-0')]);
  const release = await install('secrets/app', inlineChart(LISTS_SECRETS));
  await untilSatisfied(controller, RELEASES + 2);
  let isChurning = true;
  const churn = (async () => {
    for (let index = 1; isChurning; index++)
      await Promise.all([
        api.apply(member(`other-${index}`)),
        api.delete(member(`other-${index - 1}`)),
        sleep(1000),
      ]);
  })();
  await sleep(CHURN_MS);
  const start = performance.now();
  await api.apply(member('wanted', 'second'));
  const reaction = (await found(() => flux.forces(release)[0], { timeout: 2 * MINUTE_MS })).at - start;
  isChurning = false;
  await churn;

  return [
    {
      measure: 'Renders to find a chart with random output in sync',
      target: '3',
      figure: number(renders),
      met: renders <= 3,
    },
    {
      measure: 'Processor time a minute for 60 releases that list 20 Nodes, with 20 heartbeats a minute',
      ...{ target: '1 s', figure: duration(heartbeats), met: heartbeats <= 1000 },
    },
    {
      measure: 'A real change to its force, while other listed Secrets are replaced once a second',
      ...{ target: '10 s', figure: duration(reaction), met: reaction <= 10_000 },
    },
  ];
}
