import { CONFIG_MAP, object, SECRET, type Manifest } from '../support/api.js';
import { BUCKET_INFO } from '../support/backup-story.js';
import { clusterGate, example } from '../support/cluster-gates.js';
import { sleep } from '../support/eventually.js';
import { PAUSE } from '../support/releases.js';
import type { Controller } from '../support/rendergate.js';
import { duration, median, mib, number, spread, type Row } from './report.js';
import { createMany, interleave, peakRss, Site, UNTHROTTLED } from './site.js';

const ROUNDS = 100;
const NAMESPACES = 100;

interface Member {
  release: Manifest;
  /** What its gate expects. */
  output: Manifest;
}

interface Shape {
  gate: Manifest;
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
  const growth = (measure: string, key: 'startUp' | 'peak'): Row => {
    const ratio = stock[2]![key] / stock[1]![key];
    return { measure, target: 'at most 10 times', figure: `${number(ratio, 1)} times`, met: ratio <= 10 };
  };
  return [
    ...stock.map(summary),
    ...targets(stock),
    slowdown(eager, 'The same with `--debounce=0`'),
    growth('Start-up, 10,000 targets against 1,000', 'startUp'),
    growth('Peak RSS, 10,000 targets against 1,000', 'peak'),
  ];
}

export async function buckets(): Promise<Row[]> {
  const results = await measure(await createFleets(EVERY_BUCKET, [10, 1000]), []);
  const [few, many] = results as [Result, Result];
  const perWatch = (1024 * (many.peak - few.peak)) / (many.watches - few.watches);
  return [
    ...results.map(summary),
    ...targets(results),
    {
      measure: 'Peak RSS for each further Secret, with its share of a release',
      figure: `${number(perWatch)} KiB`,
    },
  ];
}

interface Fleet {
  site: Site;
  members: Member[];
}

/** Each on its own cluster, or the smaller ones would watch the larger ones' objects. */
async function createFleets({ gate, create }: Shape, sizes: number[]): Promise<Fleet[]> {
  const fleets = [];
  for (const size of sizes) {
    const site = await Site.start();
    const { api } = site.cluster;
    await createMany(Math.min(size, NAMESPACES), (index) => api.ensureNamespace(`tenant-${index}`));
    const members = await createMany(size, async (index) => {
      const member = await create(site, `tenant-${index % NAMESPACES}/release-${index}`);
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

function slowdown([few, many]: Result[], measure: string): Row {
  const [small, large] = [median(few!.reactions), median(many!.reactions)];
  return {
    measure,
    target: 'at most 1.5 times',
    figure: `${number(large / small, 2)} times (${duration(large)} against ${duration(small)})`,
    met: large / small <= 1.5,
  };
}
