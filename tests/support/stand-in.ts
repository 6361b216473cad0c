import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { object, type Api, type Manifest } from './api.js';
import type { Cluster } from './cluster.js';
import { HELM_CHART, HELM_RELEASE } from './crds.js';
import { clientOf, kubeconfigOf } from './helm.js';
import { DETACHED, idOf, REQUESTED_AT } from './releases.js';
import { Reconciliation, type Step } from './stand-in-reconciler.js';

export type { Step };

/**
 * Stands in for helm-controller, with the real helm. It wakes on a new generation, request or chart, and never
 * renders an unchanged release. It reads `valuesFrom` at each reconciliation, and does not watch it.
 * It has no interval, finalizer, tests or health checks.
 */
export class StandIn {
  private readonly api: Api;
  private readonly asHelm: Api;
  private readonly limit = pLimit(4);
  private readonly seen = new Map<string, { trigger: string; chart: string }>();
  private readonly queued = new Set<string>();
  private readonly passes = new Map<string, Promise<void>>();
  private readonly pauses = new Map<
    string,
    { step: Step; arrive(): void; resumed: Promise<void>; resume(): void }
  >();
  private watches: (() => void)[] = [];
  private stopped = false;

  private constructor(private readonly cluster: Cluster) {
    this.api = cluster.client({ manager: 'helm-controller' });
    this.asHelm = cluster.client({ manager: 'helm' });
  }

  static async start(cluster: Cluster): Promise<StandIn> {
    const standIn = new StandIn(cluster);
    standIn.watches = [
      await standIn.api.watch(HELM_RELEASE, { labelSelector: `!${DETACHED}` }, (event, release) =>
        event === 'DELETED' ? standIn.seen.delete(idOf(release)) : standIn.notice(release),
      ),
      await standIn.api.watch(HELM_CHART, {}, (_, chart) => {
        for (const [id, seen] of standIn.seen) if (seen.chart === idOf(chart)) standIn.enqueue(id);
      }),
    ];
    return standIn;
  }

  /** Stops the release's next pass that gets to this step, until `resume` is called. */
  pauseAt(release: Manifest, step: Step): { reached: Promise<void>; resume(): void } {
    let arrive!: () => void;
    let resume!: () => void;
    const reached = new Promise<void>((resolve) => (arrive = resolve));
    const resumed = new Promise<void>((resolve) => (resume = resolve));
    this.pauses.set(idOf(release), { step, arrive, resumed, resume });
    return { reached, resume };
  }

  async stop(): Promise<void> {
    this.stopped = true;
    for (const stop of this.watches) stop();
    for (const { resume } of this.pauses.values()) resume();
    await Promise.all(this.passes.values());
    this.api.close();
    this.asHelm.close();
  }

  private notice(release: Manifest): void {
    const { uid, generation, annotations, namespace } = release.metadata;
    const trigger = `${uid} ${generation} ${annotations?.[REQUESTED_AT]}`;
    if (this.seen.get(idOf(release))?.trigger === trigger) return;
    const { chartRef } = release.spec ?? {};
    this.seen.set(idOf(release), { trigger, chart: `${chartRef?.namespace ?? namespace}/${chartRef?.name}` });
    this.enqueue(idOf(release));
  }

  private enqueue(id: string): void {
    if (this.stopped || this.queued.has(id)) return;
    this.queued.add(id);
    const previous = this.passes.get(id) ?? Promise.resolve();
    this.passes.set(
      id,
      previous.then(() => this.limit(() => this.pass(id))),
    );
  }

  private async pass(id: string): Promise<void> {
    this.queued.delete(id);
    const retry = await this.reconcile(id).catch((error) => {
      // The API server's errors are routine: tests stop it, and delete releases in mid-pass.
      if (!('status' in error || 'code' in error)) console.error(`The Flux stand-in failed on ${id}:`, error);
      return 1_000;
    });
    if (retry !== undefined) setTimeout(() => this.enqueue(id), retry).unref();
  }

  private kubeconfigFor(release: Manifest, remote: string | undefined): string {
    if (remote === undefined) return this.cluster.kubeconfig;
    const path = join(this.cluster.dir, `kubeconfig-${release.metadata.uid}`);
    writeFileSync(path, remote, { mode: 0o600 });
    return path;
  }

  private async reconcile(id: string): Promise<number | undefined> {
    const release = this.stopped ? undefined : await this.api.find(object(HELM_RELEASE, id));
    if (!release?.spec || release.metadata.deletionTimestamp || release.metadata.labels?.[DETACHED]) return;
    const remote = await kubeconfigOf(this.api, release);
    // The helm command writes as `helm`. Flux has one name for its upgrades, its CRDs and its drift corrections.
    const target = remote === undefined ? this.asHelm : clientOf(remote, 'helm');
    return new Reconciliation(release, {
      api: this.api,
      target,
      kubeconfig: this.kubeconfigFor(release, remote),
      reached: async (step) => {
        const pause = this.pauses.get(id);
        if (pause?.step !== step) return;
        pause.arrive();
        await pause.resumed;
      },
    })
      .run()
      .finally(() => target === this.asHelm || target.close());
  }
}
