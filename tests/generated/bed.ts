import type { Api, Json, Manifest } from '../support/api.js';
import { Cluster } from '../support/cluster.js';
import { clusterGate, clusterGateCrd, RELEASE_TRACE, releaseTraceCrd } from '../support/cluster-gates.js';
import { customKind, installCrds } from '../support/crds.js';
import { Flux } from '../support/flux.js';
import { idOf } from '../support/releases.js';
import { Controller } from '../support/rendergate.js';

export const TRACED = { 'rendergate.dev/trace': 'enabled' };

/** The rate limits are lifted, since a history forces one release many times. The policy is the default. */
const FLAGS = ['--trace', '--force-burst=1000', '--max-concurrent-forces=100', '--log-level=debug'];

/** One API server, one Flux and one controller, on which many scenarios play at once. */
export class Bed {
  /** How each controller that crashed did so. */
  readonly crashes: string[] = [];
  restarts = 0;
  private controller!: Controller;
  private readonly records = new Map<string, Json>();
  private readonly traceStarts = new Map<string, number>();
  private readonly reasons = new Map<string, string | undefined>();
  private logOffset = 0;
  private stopWatch!: () => void;
  private releases = 0;
  private playing = 0;
  private waiting: { meanwhile(): Promise<void>; done(result: Promise<void>): void }[] = [];

  private constructor(
    readonly cluster: Cluster,
    readonly flux: Flux,
    readonly otherWriter: Api,
  ) {}

  static async start(): Promise<Bed> {
    // Nothing here would take the finalizer off a deleted claim.
    const cluster = await Cluster.start({
      apiServerFlags: ['--disable-admission-plugins=StorageObjectInUseProtection'],
    });
    const bed = new Bed(cluster, await Flux.start(cluster), cluster.client({ manager: 'other-writer' }));
    await installCrds(bed.api, [
      clusterGateCrd(),
      releaseTraceCrd(),
      ...['Widget', 'Store'].map((kind) => customKind('example.com/v1', kind)),
    ]);
    await bed.api.apply(
      clusterGate('generated', {
        target: { selector: { matchLabels: TRACED } },
        trace: { settle: '1h', minReady: '0s' },
      }),
    );
    bed.stopWatch = await bed.api.watch(RELEASE_TRACE, {}, (event, record) =>
      bed.records.set(idOf(record), event === 'DELETED' ? undefined : record.status),
    );
    await bed.startController();
    return bed;
  }

  get api(): Api {
    return this.cluster.api;
  }

  /** Gives the work a namespace's name. Restarts wait for all work that is under way. */
  async withNamespace<T>(work: (namespace: string) => Promise<T>): Promise<T> {
    this.playing++;
    try {
      return await work(`release-${++this.releases}`);
    } finally {
      this.playing--;
      this.restartIfAllWait();
    }
  }

  /** The status of the release's ReleaseTrace, as a watch has it. */
  recordOf(release: Manifest): Json {
    return this.records.get(idOf(release));
  }

  /** Whether the controller has finished a trace of the release that it began after this time. */
  tracedSince(release: Manifest, time: number): boolean {
    this.readLog();
    return (this.traceStarts.get(`HelmRelease/${idOf(release)}`) ?? 0) >= time;
  }

  /** Whether a trace of the release is running, or waiting for its turn. */
  isTracing(release: Manifest): boolean {
    this.readLog();
    return this.reasons.get(`HelmRelease/${idOf(release)}`) === 'Tracing';
  }

  /** What the present controller has logged about the release. */
  logOf(release: Manifest): string[] {
    return this.controller.stderr
      .split('\n')
      .filter((line) => line.includes(`HelmRelease/${idOf(release)}"`));
  }

  /**
   * Restarts the controller once every scenario has come to a restart of its own, so that each gets exactly the
   * restarts of its history. `meanwhile` runs while no controller does.
   */
  restart(meanwhile: () => Promise<void>): Promise<void> {
    return new Promise((done) => {
      this.waiting.push({ meanwhile, done });
      this.restartIfAllWait();
    });
  }

  async stop(): Promise<void> {
    this.stopWatch();
    await this.stopController();
    this.otherWriter.close();
    await this.flux.stop();
    await this.cluster.stop();
  }

  private readLog(): void {
    const log = this.controller.stderr;
    const end = log.lastIndexOf('\n') + 1;
    for (const line of log.slice(this.logOffset, end).split('\n')) {
      if (!/"msg":"(traced|evaluated)"/.test(line)) continue;
      const { msg, target, ts, seconds, reason } = JSON.parse(line);
      if (msg === 'traced') this.traceStarts.set(target, Date.parse(ts) + 1 - seconds * 1000);
      else this.reasons.set(target, reason);
    }
    this.logOffset = end;
  }

  private restartIfAllWait(): void {
    if (this.waiting.length === 0 || this.waiting.length < this.playing) return;
    const waiting = this.waiting.splice(0);
    const restarted = (async () => {
      await this.stopController();
      const edits = waiting.map(({ meanwhile }) => meanwhile());
      await Promise.allSettled(edits);
      await this.startController();
      this.restarts++;
      return edits;
    })();
    for (const [index, { done }] of waiting.entries()) done(restarted.then((edits) => edits[index]));
  }

  private async startController(): Promise<void> {
    this.controller = await Controller.start({ kubeconfig: this.cluster.kubeconfig, args: FLAGS });
    this.logOffset = 0;
  }

  private async stopController(): Promise<void> {
    await this.controller.stop();
    const crash = await this.controller.crash();
    if (crash)
      this.crashes.push(
        `rendergate ${crash}:\n${
          this.controller
            .logs({ level: 'error' })
            .map((line) => JSON.stringify(line))
            .join('\n') || this.controller.stderr.slice(-2000)
        }`,
      );
  }
}
