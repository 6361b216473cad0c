import { afterAll, beforeAll, expect } from '@jest/globals';
import type { Manifest } from './api.js';
import { BackupStory, SECRETS } from './backup-story.js';
import { Cluster, type ClusterOptions, type KubeconfigOptions } from './cluster.js';
import { BACKUP_KINDS, installCrds } from './crds.js';
import { consistently, eventually } from './eventually.js';
import { Flux } from './flux.js';
import { HttpRelay, type Exchange, type HttpRelayOptions } from './relay-http.js';
import { TcpRelay } from './relay-tcp.js';
import { FORCE_AT, LEDGER } from './releases.js';
import { Controller, type ControllerOptions } from './rendergate.js';

export const isForce = ({ method, body }: Exchange) => method === 'PATCH' && body.includes(FORCE_AT);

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
  launch(access: KubeconfigOptions = {}, { args = [], ...options }: ControllerOptions = {}): Controller {
    const controller = new Controller({
      kubeconfig: this.cluster.writeKubeconfig({ namespace: this.name, ...access }),
      args: ['--tick=1h', ...args],
      env: this.story.env,
      ...options,
    });
    this.controllers.push(controller);
    return controller;
  }

  /** Starts a controller, and waits until it has found nothing missing. */
  async start(access?: KubeconfigOptions, options?: ControllerOptions): Promise<Controller> {
    const controller = this.launch(access, options);
    await this.untilSatisfied(controller);
    return controller;
  }

  async untilSatisfied(controller: Controller): Promise<void> {
    await eventually(
      async () => {
        const metrics = await controller.metrics();
        const satisfied = metrics.value('rendergate_targets', {
          gate: 'cozystack:backup',
          state: 'satisfied',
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
    await controller.logged({ state: 'unknown', reason });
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
    await consistently(() => expect(this.forces()).toEqual(once));
    const revisions = await Promise.all(this.releases.map((each) => this.flux.revision(each)));
    expect(revisions).toEqual(once.map((forces) => 1 + forces));
  }

  /** No controller gave away a secret, met a fault of its own, or had Node warn of a leak. */
  expectCleanLogs(): void {
    for (const { stderr } of this.controllers) {
      for (const secret of [...Object.values(SECRETS), this.cluster.token])
        expect(stderr).not.toContain(secret);
      expect(stderr).not.toMatch(/"reason":"InternalError"|^[^{\n]/m);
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

/** Starts a test file's cluster, and gives a function that runs one test's body in a new scenario on it. */
export function scenarios(options: ClusterOptions & { standIn?: boolean } = {}) {
  let cluster: Cluster;
  let flux: Flux;
  let count = 0;

  beforeAll(async () => {
    cluster = await Cluster.start(options);
    await installCrds(cluster.api, BACKUP_KINDS);
    flux = await Flux.start(cluster, options);
  });
  afterAll(async () => {
    await flux?.stop();
    await cluster?.stop();
  });

  return (body: (scenario: Scenario) => Promise<void>) => async () => {
    const name = `scenario-${++count}`;
    const scenario = new Scenario(cluster, flux, await new BackupStory(flux, name).installHealthy(), name);
    try {
      await body(scenario);
      scenario.expectCleanLogs();
    } finally {
      await scenario.stop();
    }
  };
}
