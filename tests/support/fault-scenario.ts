import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from '@jest/globals';
import type { Timings } from '../../src/kube/timings.js';
import type { Manifest } from './api.js';
import { BackupStory, SECRETS } from './backup-story.js';
import { Cluster, type ClusterOptions, type KubeconfigOptions } from './cluster.js';
import { BACKUP_KINDS, installCrds } from './crds.js';
import { consistently, eventually } from './eventually.js';
import { Flux } from './flux.js';
import { HelmlessFlux } from './helmless-flux.js';
import { HttpRelay, type Exchange, type HttpRelayOptions } from './relay-http.js';
import { TcpRelay } from './relay-tcp.js';
import { FORCE_AT, LEDGER } from './releases.js';
import { Controller, type ControllerOptions } from './rendergate.js';

export const isForce = ({ method, body }: Exchange) => method === 'PATCH' && body.includes(FORCE_AT);

export interface LaunchOptions extends ControllerOptions {
  /** In place of rendergate's own, for the waits that a test would sit through. */
  timings?: Partial<Timings>;
  /** In bytes, as if a container set it. */
  memoryLimit?: number;
}

/** A healthy backup story with relays and controllers of its own, so that scenarios can run side by side. */
export class Scenario {
  private readonly controllers: Controller[] = [];
  private readonly relays: { stop(): void }[] = [];

  constructor(
    readonly cluster: Cluster,
    readonly flux: Flux,
    readonly story: BackupStory,
    /** Its namespace. */
    readonly name: string,
    /** Who upgrades its releases. */
    private readonly upgrader: Pick<Flux, 'revision'>,
  ) {}

  async tcpRelay(): Promise<TcpRelay> {
    return this.keep(await TcpRelay.start(this.cluster));
  }

  async httpRelay(options?: HttpRelayOptions): Promise<HttpRelay> {
    return this.keep(await HttpRelay.start(this.cluster, options));
  }

  keep<T extends { stop(): void }>(relay: T): T {
    this.relays.push(relay);
    return relay;
  }

  /** Starts a controller without waiting for it. Its tick is too slow to be what makes it recover. */
  launch(
    access: KubeconfigOptions = {},
    { args = [], env = this.story.env, timings, memoryLimit, ...options }: LaunchOptions = {},
  ): Controller {
    const preload = join(mkdtempSync(join(this.cluster.dir, 'preload-')), 'preload.cjs');
    writeFileSync(
      preload,
      `globalThis.rendergateTestTimings = ${JSON.stringify({ longestBackoffMs: 2000, ...timings })};
      ${memoryLimit ? `process.constrainedMemory = () => ${memoryLimit};` : ''}`,
    );
    const controller = new Controller({
      kubeconfig: this.cluster.writeKubeconfig({ namespace: this.name, ...access }),
      args: ['--tick=1h', `--watch-label-selector=scenario=${this.name}`, ...args],
      env: { ...env, NODE_OPTIONS: `--require=${JSON.stringify(preload)}` },
      ...options,
    });
    this.controllers.push(controller);
    return controller;
  }

  /** Starts a controller, and waits until it has found nothing missing. */
  async start(access?: KubeconfigOptions, options?: LaunchOptions): Promise<Controller> {
    const controller = this.launch(access, options);
    await this.untilSatisfied(controller);
    return controller;
  }

  async untilSatisfied(controller: Controller): Promise<void> {
    await eventually(
      async () => {
        const metrics = await controller.metrics();
        const satisfied = metrics.value('rendergate_targets_by_standing', {
          gate: 'cozystack:backup',
          standing: 'in sync',
        });
        const unsynced = ['syncing', 'failed'].some((state) =>
          metrics.value('rendergate_watches', { state }),
        );
        if (satisfied !== 2 || unsynced)
          throw new Error(`The controller is not satisfied:\n${controller.stderr}`);
      },
      { interval: 200 },
    );
  }

  /** Waits until the controller admits that it cannot tell. */
  async untilUnknown(controller: Controller, reason = 'ApiError'): Promise<void> {
    await controller.logged({ standing: 'unknown', reason });
  }

  async deleteStrategy(): Promise<void> {
    await this.cluster.api.delete(this.story.strategies[0]);
  }

  async expectNoForce(duration = 1000): Promise<void> {
    await consistently(() => expect(this.forces()).toEqual([0, 0]), { duration });
  }

  /** All is back after one force and one upgrade of this release, and the other release was left alone. */
  async expectRepairedOnce(
    controller: Controller,
    release: Manifest = this.story.objectsRelease,
  ): Promise<void> {
    await eventually(
      async () => {
        const ledger = (await this.cluster.api.get(release)).metadata.annotations?.[LEDGER];
        if (JSON.parse(ledger ?? '{}').outcome !== 'repaired')
          throw new Error(`No repair is recorded in ${ledger}:\n${controller.stderr}`);
      },
      { interval: 200 },
    );
    await this.untilSatisfied(controller);
    expect(await this.story.missing()).toEqual([]);
    const once = this.releases.map((each) => (each === release ? 1 : 0));
    await consistently(() => expect(this.forces()).toEqual(once), { duration: 500 });
    const revisions = await Promise.all(this.releases.map((each) => this.upgrader.revision(each)));
    expect(revisions).toEqual(once.map((forces) => 1 + forces));
  }

  /** No controller gave away a secret, met a fault of its own, or had Node warn of a leak. */
  async expectCleanLogs(): Promise<void> {
    for (const controller of this.controllers) {
      const { stderr } = controller;
      expect({ crash: await controller.crash(), stderr }).toEqual({ stderr });
      for (const secret of [...Object.values(SECRETS), this.cluster.token])
        expect(stderr).not.toContain(secret);
      expect(stderr).not.toMatch(/^[^{\n]/m);
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.controllers.map((controller) => controller.stop('SIGKILL')));
    for (const relay of this.relays) relay.stop();
  }

  private get releases(): Manifest[] {
    return [this.story.objectsRelease, this.story.credentialsRelease];
  }

  private forces(): number[] {
    return this.releases.map((release) => this.flux.forces(release).length);
  }
}

/**
 * Starts a test file's cluster, and gives a function that runs one test's body in a new scenario on it. Helm would take
 * most of its time, so it runs only with `helm`, for a fault that meets a force in flight, or with the real controller.
 */
export function scenarios(options: ClusterOptions & { standIn?: boolean; crds?: Manifest[] } = {}) {
  let cluster: Cluster;
  let flux: Flux;
  let helmless: HelmlessFlux;
  let count = 0;

  beforeAll(async () => {
    cluster = await Cluster.start(options);
    await installCrds(cluster.api, [...BACKUP_KINDS, ...(options.crds ?? [])]);
    flux = await Flux.start(cluster, options);
    helmless = await HelmlessFlux.start(cluster.api);
  });
  afterAll(async () => {
    helmless?.stop();
    await flux?.stop();
    await cluster?.stop();
  });

  return (body: (scenario: Scenario) => Promise<void>, { helm = false } = {}) =>
    async () => {
      const name = `scenario-${++count}`;
      const story = new BackupStory(flux, name);
      const upgrader = helm || flux.isReal ? flux : helmless;
      await (upgrader === flux ? story.installHealthy() : helmless.install(story));
      const scenario = new Scenario(cluster, flux, story, name, upgrader);
      try {
        await body(scenario);
        await scenario.expectCleanLogs();
      } finally {
        await scenario.stop();
      }
    };
}
