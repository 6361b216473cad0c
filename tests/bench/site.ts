import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { BackupStory } from '../support/backup-story.js';
import { clusterGateCrd, releaseTraceCrd } from '../support/cluster-gates.js';
import { Cluster, type ClusterOptions } from '../support/cluster.js';
import { BACKUP_KINDS, FLUX_KINDS, installCrds } from '../support/crds.js';
import { eventually, Hopeless, sleep } from '../support/eventually.js';
import { Child, ROOT } from '../support/processes.js';
import type { TcpRelay } from '../support/relay-tcp.js';
import { Controller, type ControllerOptions } from '../support/rendergate.js';
import type { Orders } from './baseline.js';
import { InstantFlux } from './instant-flux.js';

export const POLL_INTERVAL_MS = 60_000;
/** A watch that breaks sooner counts as flapping, and its backoff grows. */
export const WATCH_LIFE_MS = 1050;
export const MIB = 2 ** 20;
/** The default bucket would allow three forces, and then one in five minutes. */
export const UNTHROTTLED = '--force-burst=10000';

/** A cluster of its own, and the processes that are measured on it. */
export class Site {
  private static readonly open: Site[] = [];
  private readonly parts: { stop(): unknown }[] = [];

  private constructor(
    readonly cluster: Cluster,
    readonly flux: InstantFlux,
  ) {}

  static async start(options?: ClusterOptions): Promise<Site> {
    const cluster = await Cluster.start(options);
    await installCrds(cluster.api, [...FLUX_KINDS, ...BACKUP_KINDS, clusterGateCrd(), releaseTraceCrd()]);
    const site = new Site(cluster, await InstantFlux.start(cluster.api));
    site.parts.push(cluster, site.flux);
    Site.open.push(site);
    return site;
  }

  static async stopAll(): Promise<void> {
    for (const site of Site.open.splice(0)) for (const part of site.parts.toReversed()) await part.stop();
  }

  keep<T extends { stop(): unknown }>(part: T): T {
    this.parts.push(part);
    return part;
  }

  /** Cozystack's two releases, with nothing missing. */
  async story(name: string): Promise<BackupStory> {
    const story = await new BackupStory(this.flux, name).installHealthy();
    await this.cluster.api.applyAll([story.sourceSecret, story.backupClass, ...story.objects]);
    return story;
  }

  /** Starts rendergate, and waits until it has found so many targets satisfied. */
  async controller({
    targets = 2,
    ...options
  }: ControllerOptions & { targets?: number }): Promise<Controller> {
    const controller = this.keep(new Controller({ kubeconfig: this.cluster.kubeconfig, ...options }));
    await untilSatisfied(controller, targets);
    return controller;
  }

  async baseline(
    kind: 'floor' | 'poller',
    stories: BackupStory[],
    token: string = this.cluster.token,
  ): Promise<Child> {
    const orders: Orders = {
      server: { url: this.cluster.url, ca: this.cluster.ca, token },
      subjects: stories.map(({ sourceSecret, backupClass, strategies, storageLocation, objectsRelease }) => ({
        sourceSecret,
        backupClass,
        strategies,
        storageLocation,
        objectsRelease,
      })),
      intervalMs: POLL_INTERVAL_MS,
    };
    const args = ['--import=tsx', join(ROOT, 'tests/bench/baseline.ts'), kind];
    const child = this.keep(new Child(process.execPath, args, { cwd: ROOT, input: JSON.stringify(orders) }));
    await eventually(() => {
      if (!child.running) throw new Hopeless(child.stderr);
      return child.stdout.includes('ready');
    });
    return child;
  }

  /** Deletes a strategy and has it repaired. Gives the time to the force. */
  repair({ objectsRelease, strategies }: BackupStory): Promise<number> {
    return this.flux.repair(objectsRelease, strategies[0]);
  }
}

export async function reconnect(relay: TcpRelay, controller: Controller, targets: number): Promise<void> {
  const { accepted } = relay;
  relay.reset();
  await eventually(() => relay.accepted > accepted);
  await untilSatisfied(controller, targets);
}

export async function untilSatisfied(controller: Controller, targets: number): Promise<void> {
  await eventually(
    async () => {
      const metrics = await controller.metrics();
      const unsynced = ['syncing', 'failed'].some((state) => metrics.value('rendergate_watches', { state }));
      if (unsynced || metrics.value('rendergate_targets_by_standing', { standing: 'in sync' }) !== targets)
        throw new Error(`Not ${targets} targets are satisfied:\n${controller.stderr.slice(-2000)}`);
    },
    { timeout: 120_000, interval: 100 },
  );
}

/** In MiB. Only Linux keeps the peak; elsewhere this is the size now. */
export async function peakRss(controller: Controller): Promise<number> {
  const file = `/proc/${controller.pid}/status`;
  if (!existsSync(file)) return (await controller.metric('process_resident_memory_bytes'))! / MIB;
  return Number(/VmHWM:\s*(\d+) kB/.exec(readFileSync(file, 'utf8'))![1]) / 1024;
}

export function createMany<T>(count: number, create: (index: number) => Promise<T>): Promise<T[]> {
  return pLimit(16).map(Array.from({ length: count }), (_, index) => create(index));
}

const WARM_UP_ROUNDS = 20;
/** Longer than the debounce, so that no deletion rides on a timer that the last repair started. */
const REST_PER_ROUND_MS = 90;

/** Lets the contenders take turns, so that a noisy moment hits them alike. Gives each one's samples. */
export async function interleave(
  rounds: number,
  contenders: ((round: number) => Promise<number>)[],
): Promise<number[][]> {
  const samples = contenders.map((): number[] => []);
  for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      samples[index]!.push(await contender(round));
      await sleep(REST_PER_ROUND_MS / contenders.length);
    }
  }
  return samples.map((each) => each.slice(WARM_UP_ROUNDS));
}

export const MS_PER_TICK = 10;

/** With that of the children which have ended. It is read from /proc, so it needs Linux. */
export function processorMs({ pid }: Controller): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) * MS_PER_TICK;
}
