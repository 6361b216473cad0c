import { object, type Api, type Json, type Manifest } from './api.js';
import { ChartServer } from './chart-server.js';
import type { Cluster } from './cluster.js';
import { FLUX_KINDS, HELM_RELEASE, installCrds } from './crds.js';
import { eventually } from './eventually.js';
import { fluxHasHelm4, startHelmController } from './helm-controller.js';
import { conditionOf, DETACHED, FORCE_AT, idOf, isIdle, REQUESTED_AT, revisionOf } from './releases.js';
import { StandIn } from './stand-in.js';

export interface ReleaseOptions {
  /** `namespace/name`. The namespace is created, and the HelmChart takes the same name. */
  id: string;
  /** A chart's folder. */
  chart: string;
  version?: string;
  values?: Json;
  metadata?: Json;
  spec?: Json;
}

export interface Force {
  token: string;
  /** When the test's own watch saw it, on the clock of `performance.now()`. */
  at: number;
}

/** Flux for a test: the stand-in, or the binary that RENDERGATE_TEST_HELM_CONTROLLER names. */
export class Flux {
  private readonly seen = new Map<string, { release: Manifest; at: number }[]>();
  private stopWatch!: () => void;

  private constructor(
    readonly api: Api,
    readonly charts: ChartServer,
    private readonly controller: { stop(): Promise<unknown> },
  ) {}

  /** A test that pauses a force asks for the stand-in, and gets it whatever the environment says. */
  static async start(cluster: Cluster, { standIn = false } = {}): Promise<Flux> {
    await installCrds(cluster.api, FLUX_KINDS);
    const binary = standIn ? undefined : process.env.RENDERGATE_TEST_HELM_CONTROLLER;
    const controller = await (binary ? startHelmController(cluster, binary) : StandIn.start(cluster));
    const flux = new Flux(cluster.api, await ChartServer.start(cluster.api), controller);
    flux.stopWatch = await cluster.api.watch(HELM_RELEASE, {}, (_, release) => {
      if (!flux.seen.has(idOf(release))) flux.seen.set(idOf(release), []);
      flux.seen.get(idOf(release))!.push({ release, at: performance.now() });
    });
    return flux;
  }

  get isReal(): boolean {
    return !(this.controller instanceof StandIn);
  }

  get standIn(): StandIn {
    if (this.controller instanceof StandIn) return this.controller;
    throw new Error('Only the stand-in can stage this. Use Flux.start(cluster, { standIn: true }).');
  }

  /** Creates or updates a release and its chart, without waiting. Flux tells charts apart by `version` alone. */
  async create({ id, chart, version, values, metadata, spec }: ReleaseOptions): Promise<Manifest> {
    const [namespace = '', name] = id.split('/');
    await this.api.ensureNamespace(namespace);
    await this.charts.publish(id, chart, version);
    return this.api.apply(
      object(HELM_RELEASE, id, {
        metadata,
        spec: {
          interval: '1h',
          chartRef: { kind: 'HelmChart', name },
          values,
          ...spec,
          install: this.actionOptions(spec?.install),
          upgrade: this.actionOptions(spec?.upgrade),
          rollback: this.actionOptions(spec?.rollback),
        },
      }),
    );
  }

  /** Creates or updates a release, and waits until it is Ready with that chart. */
  async install(options: ReleaseOptions): Promise<Manifest> {
    const release = await this.create(options);
    return this.until(
      release,
      (now) =>
        isIdle(now) &&
        conditionOf(now, 'Ready')?.status === 'True' &&
        (!options.version || now.status.lastAttemptedRevision === options.version),
    );
  }

  /** Waits until Flux has finished with the release, well or badly. */
  idle(release: Manifest): Promise<Manifest> {
    return this.until(release, isIdle);
  }

  until(release: Manifest, condition: (release: Manifest) => boolean): Promise<Manifest> {
    return eventually(async () => {
      const now = await this.api.get(release);
      if (condition(now)) return now;
      throw new Error(`${idOf(release)} is not as awaited: ${JSON.stringify(now.status, null, 2)}`);
    });
  }

  async revision(release: Manifest): Promise<number> {
    return revisionOf(await this.api.get(release));
  }

  /** Forces as a person does, and waits until the token has been handled. `forces` counts this one too. */
  async force(release: Manifest): Promise<Manifest> {
    const token = new Date().toISOString();
    await this.api.annotate(release, { [FORCE_AT]: token, [REQUESTED_AT]: token });
    return this.until(release, ({ status }) => status?.lastHandledReconcileAt === token);
  }

  /** Every force token that the release has carried. A watch feeds this, so it may lag by a moment. */
  forces(release: Manifest): Force[] {
    const forces = new Map<string, Force>();
    for (const { release: version, at } of this.seen.get(idOf(release)) ?? []) {
      const token = version.metadata.annotations?.[FORCE_AT];
      if (token !== undefined && !forces.has(token)) forces.set(token, { token, at });
    }
    return [...forces.values()];
  }

  /** Every state of the release that a watch has seen, oldest first. */
  states(release: Manifest): Manifest[] {
    return (this.seen.get(idOf(release)) ?? []).map((seen) => seen.release);
  }

  /** Hides the release from Flux, as if it were down, so that a test can write the status itself. */
  async detach(release: Manifest): Promise<void> {
    await this.api.patch(release, { metadata: { labels: { [DETACHED]: 'true' } } });
  }

  async attach(release: Manifest): Promise<void> {
    await this.api.patch(release, { metadata: { labels: { [DETACHED]: null } } });
  }

  /**
   * Stops Flux between the next force and its upgrade, on the real controller too. `forced` waits for that force, and
   * `resume` lets Flux go on and waits until it has finished.
   */
  async pauseBeforeUpgrade(
    release: Manifest,
  ): Promise<{ forced(): Promise<Manifest>; resume(): Promise<Manifest> }> {
    const before = (await this.idle(release)).metadata.annotations?.[FORCE_AT];
    await this.detach(release);
    return {
      forced: async () => {
        const { status } = await this.until(
          release,
          ({ metadata }) => metadata.annotations?.[FORCE_AT] !== before,
        );
        // Flux's first write, from which on a force can no longer be taken back.
        const reconciling = {
          ...conditionOf({ status }, 'Ready'),
          type: 'Reconciling',
          reason: 'Progressing',
        };
        return this.api.patchStatus(release, { conditions: [...status.conditions, reconciling] });
      },
      resume: async () => {
        await this.attach(release);
        return this.idle(release);
      },
    };
  }

  async stop(): Promise<void> {
    this.stopWatch();
    await this.controller.stop();
    this.charts.stop();
  }

  private actionOptions(given: Json): Json {
    // No Pod ever starts, so there is nothing to wait for.
    const options = { disableWait: true, ...given };
    // Helm 3 always applies on the client's side, and its helm-controller has no field to ask for that.
    const isImplied = this.isReal && !fluxHasHelm4() && [false, 'disabled'].includes(options.serverSideApply);
    return isImplied ? { ...options, serverSideApply: undefined } : options;
  }
}
