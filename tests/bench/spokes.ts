import { CONFIG_MAP, object, SECRET, type Manifest } from '../support/api.js';
import { clusterGate } from '../support/cluster-gates.js';
import { Cluster, READ_ONLY } from '../support/cluster.js';
import { eventually } from '../support/eventually.js';
import { TcpRelay } from '../support/relay-tcp.js';
import { Controller } from '../support/rendergate.js';
import { InstantFlux } from './instant-flux.js';
import { median, mib, number, spread, type Row } from './report.js';
import { createMany, interleave, peakRss, Site, UNTHROTTLED } from './site.js';

const SPOKES = 100;
const ROUNDS = 60;

/** Each spoke is a relay of its own before one real API server, and has one release with one expected object. */
export async function spokes(): Promise<Row[]> {
  const [site, remote] = await Promise.all([Site.start(), Cluster.start()]);
  site.keep(remote);
  const hub = site.cluster;
  const { token } = await remote.account('default/reader', READ_ONLY);

  // It answers releases in the hub, and deletes and restores their objects in the spoke.
  const remoteFlux = site.keep(
    await InstantFlux.start(
      Object.assign(hub.client(), {
        apply: (manifest: Manifest) => remote.api.apply(manifest),
        delete: (ref: Manifest) => remote.api.delete(ref),
      }),
    ),
  );

  async function tenant(namespace: string, cluster: Cluster, server?: string) {
    await Promise.all([hub, remote].map(({ api }) => api.ensureNamespace(namespace)));
    const lost = object(CONFIG_MAP, `${namespace}/output`);
    await cluster.api.apply(lost);
    if (server) {
      const stringData = { value: remote.kubeconfigText({ server, token }) };
      await hub.api.apply(object(SECRET, `${namespace}/kubeconfig`, { stringData }));
    }
    const release = await site.flux.install({
      id: `${namespace}/app`,
      metadata: { labels: { place: server ? 'spoke' : namespace } },
      spec: server && { kubeConfig: { secretRef: { name: 'kubeconfig' } } },
    });
    const flux = cluster === hub ? site.flux : remoteFlux;
    return () => flux.repair(release, lost);
  }
  const gate = (name: string, places: string[]): Manifest => {
    const selector = { matchExpressions: [{ key: 'place', operator: 'In', values: places }] };
    return clusterGate(
      name,
      { target: { selector }, expect: [{ kind: 'ConfigMap', name: 'output' }] },
      { name },
    );
  };

  const relays = await createMany(SPOKES, async () => site.keep(await TcpRelay.start(remote)));
  const repairs = await createMany(SPOKES, (index) => tenant(`tenant-${index}`, remote, relays[index]!.url));
  const [repairAlone, repairBeside] = [await tenant('alone', hub), await tenant('beside', hub)];
  relays[0]!.silence();
  await hub.api.applyAll([gate('alone', ['alone']), gate('fleet', ['beside', 'spoke'])]);
  const alone = await site.controller({
    args: [UNTHROTTLED, '--watch-label-selector=name=alone'],
    targets: 1,
  });
  // Not `site.controller`, which waits for every watch.
  const fleet = site.keep(
    await Controller.start({
      kubeconfig: hub.kubeconfig,
      args: [UNTHROTTLED, '--watch-label-selector=name=fleet', '--remote-clusters'],
    }),
  );
  await eventually(
    async () => (await fleet.metric('rendergate_targets_by_standing', { standing: 'in sync' })) === SPOKES,
  );
  const connections = relays.filter(({ open }) => open > 0).length;

  const [local = [], beside = [], far = []] = await interleave(ROUNDS, [
    repairAlone,
    repairBeside,
    (round) => repairs[1 + (round % (SPOKES - 1))]!(),
  ]);
  const against = (measure: string, samples: number[]): Row => ({
    measure: `${measure}, against a controller without spokes, p50`,
    target: 'at most 1.5 times',
    figure: `${number(median(samples) / median(local), 2)} times`,
    met: median(samples) <= 1.5 * median(local),
  });
  const [without, withSpokes] = [await peakRss(alone), await peakRss(fleet)];
  return [
    { measure: 'Spokes with a connection, one of them silent', figure: number(connections) },
    { measure: 'Deletion to force: a controller without spokes', figure: spread(local) },
    { measure: 'Deletion to force: in the hub, beside the spokes', figure: spread(beside) },
    { measure: 'Deletion to force: in a spoke', figure: spread(far) },
    against('In the hub', beside),
    against('In a spoke', far),
    { measure: 'Peak RSS without spokes, and with them', figure: `${mib(without)}, ${mib(withSpokes)}` },
    { measure: 'Peak RSS for each spoke', figure: `${number(((withSpokes - without) * 1024) / SPOKES)} KiB` },
  ];
}
