import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { EVENT, type Api, type Json, type Manifest } from './api.js';
import { BackupStory, BUCKET_INFO, SECRETS } from './backup-story.js';
import { Cluster, type ClusterOptions } from './cluster.js';
import { BACKUP_KINDS, installCrds } from './crds.js';
import { consistently, eventually } from './eventually.js';
import { Flux } from './flux.js';
import type { Exit } from './processes.js';
import { DETACHED, LEDGER, REQUESTED_AT, FORCE_AT } from './releases.js';
import { HttpRelay } from './relay-http.js';
import { assertNoCrashes, Controller, rendergate, type ControllerOptions } from './rendergate.js';

export const GAUGE = 'cozystack_backup_default_objects_missing';
export const FORCES = 'cozystack_backup_default_objects_force_reconciles_total';
export const ERRORS = 'cozystack_backup_default_objects_check_errors_total';

export function condition(type: string, status: string, reason: string, message = ''): Json {
  return { type, status, reason, message, lastTransitionTime: new Date().toISOString() };
}

export function expectNoSecrets(text: string): void {
  for (const secret of [...Object.values(SECRETS), BUCKET_INFO]) {
    expect(text).not.toContain(secret);
    expect(text).not.toContain(btoa(secret));
  }
}

/** A backup story with rendergate beside it. What takes a release means the objects release by default. */
export class Scene extends BackupStory {
  controller!: Controller;
  private relay?: HttpRelay;
  private readonly started: Controller[] = [];

  constructor(
    private readonly stage: Stage,
    name?: string,
  ) {
    super(stage.flux, name);
  }

  /** A healthy story without Helm. Flux never sees its releases, so a force stays unanswered. */
  async byHand(spec: Json = {}): Promise<this> {
    const { api } = this.stage;
    await this.provisionBucket();
    await Promise.all([
      ...[this.sourceSecret, this.backupClass, ...this.objects].map((item) => api.apply(item)),
      this.writeRelease(this.credentialsRelease),
      this.writeRelease(this.objectsRelease, spec),
    ]);
    return this;
  }

  /** Creates or updates a release that Flux never sees, and gives it the status of an idle one. */
  async writeRelease(release: Manifest, spec: Json = {}, status: Json = {}): Promise<void> {
    const { api } = this.stage;
    const { metadata } = await api.apply({
      ...release,
      metadata: { ...release.metadata, labels: { [DETACHED]: 'true' } },
      spec: { interval: '1h', chartRef: { kind: 'HelmChart', name: 'none' }, values: SECRETS, ...spec },
    });
    const conditions = [condition('Ready', 'True', 'InstallSucceeded')];
    await api.patchStatus(release, { observedGeneration: metadata.generation, conditions, ...status });
  }

  /** Does by hand what Flux does with a force: brings these objects, and echoes the token. */
  async answer(objects: Manifest[], release = this.objectsRelease): Promise<void> {
    const { api } = this.stage;
    const { annotations } = (await api.get(release)).metadata;
    await api.applyAll(objects);
    await api.patchStatus(release, {
      lastHandledForceAt: annotations[FORCE_AT],
      lastHandledReconcileAt: annotations[REQUESTED_AT],
    });
  }

  /** Starts rendergate on this story, without waiting for it. */
  start(args: string[] = [], options: ControllerOptions = {}): Controller {
    const { kubeconfig } = this.stage.cluster;
    this.controller = new Controller({ kubeconfig, args, ...options, env: { ...this.env, ...options.env } });
    this.started.push(this.controller);
    return this.controller;
  }

  async run(args?: string[], options?: ControllerOptions): Promise<Controller> {
    await this.start(args, options).ready();
    return this.controller;
  }

  async runBehindRelay(args?: string[]): Promise<HttpRelay> {
    const { cluster } = this.stage;
    this.relay = await HttpRelay.start(cluster);
    await this.run(args, { kubeconfig: cluster.writeKubeconfig({ server: this.relay.url }) });
    return this.relay;
  }

  async check(
    args: string[] = [],
    { kubeconfig = this.stage.cluster.kubeconfig, env = this.env } = {},
  ): Promise<Exit> {
    const exit = await rendergate(['check', `--kubeconfig=${kubeconfig}`, ...args], { env });
    expectNoSecrets(exit.stdout + exit.stderr);
    return exit;
  }

  /** Waits until the metrics give this reason for the release, and with it this many missing objects. */
  async reports(reason: string, missing?: number, release = this.objectsRelease): Promise<void> {
    await eventually(async () => {
      const series = (await this.controller.metrics()).series(
        'rendergate_missing_objects',
        labelsOf(release),
      );
      expect(series).toMatchObject([{ labels: { reason }, value: missing ?? expect.any(Number) }]);
    });
  }

  /** Waits until no target has anything to report. */
  async satisfied(): Promise<void> {
    await eventually(async () => {
      const metrics = await this.controller.metrics();
      expect(metrics.series('rendergate_missing_objects')).toEqual([]);
      expect(metrics.value('rendergate_targets_by_standing', { standing: 'in sync' })).toBeGreaterThan(0);
    });
  }

  async reaches(metric: string, value: number, labels?: Record<string, string>): Promise<void> {
    await eventually(async () => expect(await this.controller.metric(metric, labels)).toBe(value));
  }

  outcomes(outcome: string, count: number): Promise<void> {
    return this.reaches('rendergate_force_outcomes_total', count, { outcome });
  }

  /** For a short --min-force-interval, under which the next force may come before the test has looked. */
  async forcedAtLeast(times: number, release = this.objectsRelease): Promise<void> {
    await eventually(() => this.forces(release).length >= times);
  }

  /** Waits until the release has been forced this many times. */
  async forced(times: number, release = this.objectsRelease): Promise<void> {
    await this.forcedAtLeast(times, release);
    expect(this.forces(release)).toHaveLength(times);
  }

  /** The same, and then no further force for some ten debounces. */
  async forcedOnly(times: number, release = this.objectsRelease): Promise<void> {
    await this.forced(times, release);
    await consistently(() => expect(this.forces(release)).toHaveLength(times), { duration: 500 });
  }

  forces(release = this.objectsRelease) {
    return this.stage.flux.forces(release);
  }

  /** Milliseconds between one force and the next, by the tokens, which hold the sender's clock. */
  gaps(): number[] {
    const times = this.forces().map(({ token }) => Date.parse(token));
    return times.slice(1).map((time, index) => time - times[index]!);
  }

  async ledger(release = this.objectsRelease): Promise<Json> {
    return JSON.parse((await this.stage.api.get(release)).metadata.annotations[LEDGER]);
  }

  /** rendergate's Events on the release, oldest first. */
  async events({ metadata }: Manifest = this.objectsRelease): Promise<Manifest[]> {
    const fieldSelector = `involvedObject.name=${metadata.name},source=rendergate`;
    const events = await this.stage.api.list(EVENT, { namespace: metadata.namespace, fieldSelector });
    return events.sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  }

  /** Deletes one strategy, and waits until it is back and the force is recorded as the nth repair. */
  async deleteAndAwaitRepair(nth = 1): Promise<void> {
    await this.stage.api.delete(this.strategies[0]);
    await this.outcomes('repaired', nth);
    expect(await this.missing()).toEqual([]);
  }

  /** Whatever a test was about, rendergate must not have crashed or told a secret. */
  async end(): Promise<void> {
    const last = this.started.at(-1);
    const url = last?.running ? await last.url('metrics') : undefined;
    const pages = url
      ? await Promise.all(['/', '/metrics'].map(async (path) => (await fetch(url + path)).text()))
      : [];
    const exits = await Promise.all(this.started.map((controller) => controller.stop('SIGKILL')));
    this.relay?.stop();
    await assertNoCrashes();
    for (const { code, stdout, stderr } of exits) {
      expect({ code: code ?? 0, stderr }).toMatchObject({ code: 0 });
      expect(stdout + stderr).not.toContain(this.stage.cluster.token);
      expectNoSecrets(stdout + stderr);
    }
    const events = [await this.events(), await this.events(this.credentialsRelease)];
    const annotations = this.stage.flux
      .states(this.objectsRelease)
      .map(({ metadata }) => metadata.annotations);
    expectNoSecrets(JSON.stringify([pages, events, annotations]));
  }
}

function labelsOf({ metadata }: Manifest): Record<string, string> {
  return { namespace: metadata.namespace!, name: metadata.name };
}

export interface Stage {
  cluster: Cluster;
  api: Api;
  flux: Flux;
  /** A story of its own for one test, with nothing installed yet. */
  scene(): Scene;
  /** The one story with Cozystack's stock names. */
  stockScene(): Scene;
}

/** One cluster with Flux for a test file. Its fields are set once the tests run. */
export function useStage({ standIn, ...options }: ClusterOptions & { standIn?: boolean } = {}): Stage {
  let count = 0;
  const scenes: Scene[] = [];
  const open = (name?: string) => scenes[scenes.push(new Scene(stage, name)) - 1]!;
  const stage = { scene: () => open(`scene-${++count}`), stockScene: () => open() } as Stage;
  beforeAll(async () => {
    stage.cluster = await Cluster.start(options);
    stage.api = stage.cluster.api;
    await installCrds(stage.api, BACKUP_KINDS);
    stage.flux = await Flux.start(stage.cluster, { standIn });
  });
  const endScenes = () => Promise.all(scenes.splice(0).map((scene) => scene.end()));
  afterEach(endScenes);
  // jest runs no afterEach for a concurrent test.
  afterAll(endScenes);
  afterAll(async () => {
    await stage.flux?.stop();
    await stage.cluster?.stop();
  });
  return stage;
}
