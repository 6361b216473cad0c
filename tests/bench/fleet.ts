import { CONFIG_MAP, object, SECRET, type Manifest } from '../support/api.js';
import { BUCKET_INFO } from '../support/backup-story.js';
import { clusterGate, example } from '../support/cluster-gates.js';
import { sleep } from '../support/eventually.js';
import { TcpRelay } from '../support/relay-tcp.js';
import { PAUSE } from '../support/releases.js';
import type { Controller } from '../support/rendergate.js';
import { duration, median, mib, number, spread, type Row } from './report.js';
import { createMany, interleave, peakRss, reconnect, Site, UNTHROTTLED, WATCH_LIFE_MS } from './site.js';

const ROUNDS = 100;
const RECONNECTS = 5;

interface Member {
  release: Manifest;
  /** What its gate expects. */
  output: Manifest;
}

interface Shape {
  gate: Manifest;
  namespaces?: number;
  create(site: Site, id: string): Promise<Member>;
}

/** Each release must have a ConfigMap of its own name, so all targets share two watches. */
const SHARED_WATCHES: Shape = {
  gate: clusterGate('fleet', {
    target: { selector: { matchLabels: { fleet: 'true' } } },
    expect: [{ from: '[{"kind": "ConfigMap", "name": target.metadata.name}]' }],
  }),
  create: async ({ flux }, id) => ({
    release: await flux.install({
      id,
      metadata: { labels: { fleet: 'true' } },
      values: { replicas: 2, host: id },
    }),
    output: object(CONFIG_MAP, id, { data: { host: id } }),
  }),
};

/** Each release has a namespace of its own, in which its gate selects the inputs. */
const BY_SELECTOR: Shape = {
  gate: clusterGate('fleet', {
    target: { selector: { matchLabels: { fleet: 'true' } } },
    given: { inputs: { kind: 'ConfigMap', selector: { matchLabels: { input: 'true' } } } },
    expect: [{ from: 'given.inputs.map(it, {"kind": "ConfigMap", "name": it.data.output})' }],
  }),
  namespaces: Infinity,
  async create(site, id) {
    const input = { metadata: { labels: { input: 'true' } }, data: { output: id.split('/')[1] } };
    await site.flux.api.apply(object(CONFIG_MAP, `${id}-input`, input));
    return SHARED_WATCHES.create(site, id);
  },
};

/** Secrets are watched by name, so each bucket, with its one user, adds two watches. */
const EVERY_BUCKET: Shape = {
  gate: example('cozystack-buckets'),
  async create({ flux }, id) {
    await flux.api.apply(object(SECRET, `${id}-app`, { stringData: { BucketInfo: BUCKET_INFO } }));
    const spec = { chartRef: { kind: 'ExternalArtifact', name: 'default-bucket-system' } };
    return {
      release: await flux.install({ id, spec, values: { bucketName: id.split('/')[1], users: { app: {} } } }),
      output: object(SECRET, `${id}-app-credentials`, { stringData: { accessKey: 'a', secretKey: 's' } }),
    };
  },
};

export async function scale(): Promise<Row[]> {
  const fleets = await createFleets(SHARED_WATCHES, [10, 1000, 10_000]);
  const stock = await measure(fleets, []);
  const eager = await measure(fleets, ['--debounce=0']);
  return [
    ...stock.map(summary),
    ...targets(stock),
    slowdown(eager, 'The same with `--debounce=0`'),
    ...growth(stock),
    reconnected(10_000, await peakThroughReconnects(fleets[2]!)),
  ];
}

export async function selectors(): Promise<Row[]> {
  const results = await measure(await createFleets(BY_SELECTOR, [10, 1000, 10_000]), []);
  return [...results.map(summary), ...targets(results), ...growth(results)];
}

export async function buckets(): Promise<Row[]> {
  const fleets = await createFleets(EVERY_BUCKET, [10, 1000]);
  const results = await measure(fleets, []);
  const [few, many] = [await peakThroughReconnects(fleets[0]!), await peakThroughReconnects(fleets[1]!)];
  const perWatch = (1024 * (many - few)) / (results[1]!.watches - results[0]!.watches);
  return [
    ...results.map(summary),
    ...targets(results),
    reconnected(1000, many),
    {
      measure: 'Of that, for each further Secret with its share of a release',
      figure: `${number(perWatch)} KiB`,
    },
  ];
}

/** All watches start again at once, before the old ones have been collected. */
async function peakThroughReconnects({ site, members }: Fleet): Promise<number> {
  const relay = site.keep(await TcpRelay.start(site.cluster));
  const kubeconfig = site.cluster.writeKubeconfig({ server: relay.url });
  const controller = await site.controller({ kubeconfig, targets: members.length });
  for (let done = 0; done < RECONNECTS; done++) {
    await sleep(WATCH_LIFE_MS);
    await reconnect(relay, controller, members.length);
  }
  return peakRss(controller);
}

function reconnected(size: number, peak: number): Row {
  return {
    measure: `Peak RSS, ${number(size)} targets, through ${RECONNECTS} reconnects`,
    figure: mib(peak),
  };
}

interface Fleet {
  site: Site;
  members: Member[];
}

/** Each on its own cluster, or the smaller ones would watch the larger ones' objects. */
async function createFleets({ gate, create, namespaces = 100 }: Shape, sizes: number[]): Promise<Fleet[]> {
  const fleets = [];
  for (const size of sizes) {
    const site = await Site.start();
    const { api } = site.cluster;
    await createMany(Math.min(size, namespaces), (index) => api.ensureNamespace(`tenant-${index}`));
    const members = await createMany(size, async (index) => {
      const member = await create(site, `tenant-${index % namespaces}/release-${index}`);
      await api.apply(member.output);
      return member;
    });
    await api.apply(gate);
    fleets.push({ site, members });
  }
  return fleets;
}

type Result = Awaited<ReturnType<typeof measure>>[number];

async function measure(fleets: Fleet[], args: string[]) {
  const runs = [];
  for (const fleet of fleets) {
    const start = performance.now();
    const controller = await fleet.site.controller({
      targets: fleet.members.length,
      args: [UNTHROTTLED, ...args],
    });
    runs.push({ ...fleet, controller, startUp: performance.now() - start });
  }
  const samples = await interleave(
    ROUNDS,
    fleets.map(({ site, members }) => (round) => {
      const { release, output } = members[(round * 97) % members.length]!;
      return site.flux.repair(release, output);
    }),
  );
  const results = [];
  for (const [index, { site, members, controller, startUp }] of runs.entries()) {
    results.push({
      size: members.length,
      startUp,
      reactions: samples[index]!,
      evaluations: await evaluationsPerDeletion(site, members[0]!, controller),
      watches: (await controller.metric('rendergate_watches'))!,
      peak: await peakRss(controller),
    });
    await controller.stop();
  }
  return results;
}

/** The target is paused, so that no force adds evaluations of its own. The median leaves out a tick. */
async function evaluationsPerDeletion(
  { cluster: { api } }: Site,
  { release, output }: Member,
  controller: Controller,
) {
  const settled = async () => {
    for (let before, tries = 0; ; tries++) {
      await sleep(120);
      const now = (await controller.metric('rendergate_evaluations_total'))!;
      if (now === before || tries === 100) return now;
      before = now;
    }
  };
  await api.annotate(release, { [PAUSE]: 'true' });
  const counts = [];
  for (let round = 0; round < 3; round++) {
    const before = await settled();
    await api.delete(output);
    counts.push((await settled()) - before);
    await api.apply(output);
  }
  await api.annotate(release, { [PAUSE]: null });
  return median(counts);
}

function summary({ size, startUp, reactions, watches, peak }: Result): Row {
  return {
    measure: `${number(size)} targets, ${number(watches)} watches`,
    figure: `${spread(reactions)}; start-up ${duration(startUp)}; peak RSS ${mib(peak)}`,
  };
}

function targets(results: Result[]): Row[] {
  const { peak } = results[1]!;
  return [
    {
      measure: 'Evaluations for one deletion, at each size',
      target: '1',
      figure: results.map(({ evaluations }) => evaluations).join(', '),
      met: results.every(({ evaluations }) => evaluations === 1),
    },
    { measure: 'Peak RSS, 1,000 targets', target: 'at most 128 MiB', figure: mib(peak), met: peak <= 128 },
    slowdown(results, 'Deletion to force, p50, 1,000 targets against 10'),
  ];
}

function growth([, thousand, tenThousand]: Result[]): Row[] {
  const row = (what: string, key: 'startUp' | 'peak'): Row => {
    const ratio = tenThousand![key] / thousand![key];
    return {
      measure: `${what}, 10,000 targets against 1,000`,
      target: 'at most 10 times',
      figure: `${number(ratio, 1)} times`,
      met: ratio <= 10,
    };
  };
  return [row('Start-up', 'startUp'), row('Peak RSS', 'peak')];
}

function slowdown([few, many]: Result[], measure: string): Row {
  const [small, large] = [median(few!.reactions), median(many!.reactions)];
  return {
    measure,
    target: 'at most 1.5 times',
    figure: `${number(large / small, 2)} times (${duration(large)} against ${duration(small)})`,
    met: large / small <= 1.5,
  };
}
