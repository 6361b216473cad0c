import { isDeepStrictEqual } from 'node:util';
import { ApiError, object, type Api, type Json, type Manifest } from './api.js';
import { sha256 } from './chart-server.js';
import { HELM_CHART, HELM_RELEASE } from './crds.js';
import {
  objectsOf,
  placeOf,
  rollBack,
  storedRevisions,
  uninstall,
  upgrade,
  usesServerSideApply,
  type Action,
} from './helm.js';
import { conditionOf, FORCE_AT, REQUESTED_AT } from './releases.js';
import { applyCrds } from './stand-in-crds.js';
import { handleDrift } from './stand-in-drift.js';
import { readValues, valuesDigest, ValuesError } from './stand-in-values.js';

/** The points of an upgrade at which the stand-in can be paused, in order. Each follows one write. */
export type Step =
  | 'reconciling' // Reconciling=True
  | 'progressing' // Ready=Unknown
  | 'taken' // lastHandledForceAt
  | 'applied' // Helm has run
  | 'released' // Released and Ready
  | 'recorded' // history, inventory and the failure counters
  | 'settled'; // Reconciling removed; lastHandledReconcileAt is still to come

export interface Surroundings {
  api: Api;
  /** The cluster that the release installs into. */
  target: Api;
  kubeconfig: string;
  reached(step: Step): Promise<void>;
}

const RESET_AT = 'reconcile.fluxcd.io/resetAt';
const RETRY_MS = 750;
const digestOf = (value: Json) => sha256(JSON.stringify(value ?? {}));

/** One reconciliation of one snapshot of a release, with helm-controller's writes in its order. */
export class Reconciliation {
  private readonly status: Json;
  private written: Json;

  constructor(
    private readonly release: Manifest,
    private readonly world: Surroundings,
  ) {
    this.written = { conditions: [], ...release.status };
    this.status = structuredClone(this.written);
    this.release = { ...release, status: this.status };
  }

  /** Gives the milliseconds after which to run again, unless the release has come to rest. */
  async run(): Promise<number | undefined> {
    const { metadata, spec } = this.release;
    const retry = spec.suspend === true ? undefined : await this.reconcile();
    if (retry === undefined) this.status.observedGeneration = metadata.generation;
    this.status.lastHandledReconcileAt =
      metadata.annotations?.[REQUESTED_AT] ?? this.status.lastHandledReconcileAt;
    await this.write('settled');
    return retry;
  }

  private async reconcile(): Promise<number | undefined> {
    const { api } = this.world;
    const { metadata, spec } = this.release;
    this.mark('Reconciling', 'True', 'Progressing', 'Fulfilling prerequisites');
    await this.write('reconciling');

    for (const { name, namespace = metadata.namespace } of spec.dependsOn ?? []) {
      const dependency = await api.find(object(HELM_RELEASE, `${namespace}/${name}`));
      if (dependency && conditionOf(dependency, 'Ready')?.status === 'True') continue;
      this.mark('Ready', 'False', 'DependencyNotReady', `dependency '${namespace}/${name}' is not ready`);
      return RETRY_MS;
    }
    const sourceId = `${spec.chartRef?.namespace ?? metadata.namespace}/${spec.chartRef?.name}`;
    const artifact = (await api.find(object(HELM_CHART, sourceId)))?.status?.artifact;
    if (!artifact) {
      this.mark('Ready', 'False', 'SourceNotReady', `HelmChart '${sourceId}' is not ready`);
      return RETRY_MS;
    }

    let values: Json;
    try {
      values = await readValues(api, this.release);
    } catch (error) {
      if (!(error instanceof ValuesError)) throw error;
      this.mark('Ready', 'False', 'ValuesError', error.message);
      return RETRY_MS;
    }

    const attempt = {
      storageNamespace: placeOf(this.release).storageNamespace,
      lastAttemptedGeneration: metadata.generation,
      lastAttemptedRevision: artifact.revision,
      lastAttemptedConfigDigest: valuesDigest(values),
    };
    const reset = this.takeRequest(RESET_AT, 'lastHandledResetAt');
    if (reset || Object.entries(attempt).some(([field, value]) => this.status[field] !== value)) {
      this.status.failures = this.status.installFailures = this.status.upgradeFailures = undefined;
    }
    Object.assign(this.status, attempt);
    return this.act(artifact, values);
  }

  private async act(artifact: Json, values: Json): Promise<number | undefined> {
    const { spec } = this.release;
    const forced = this.takeRequest(FORCE_AT, 'lastHandledForceAt');
    const [latest] = (this.status.history ?? []).filter(({ status }: Json) => status !== 'uninstalling');
    const inSync =
      latest?.status === 'deployed' &&
      latest.chartVersion === artifact.revision &&
      latest.configDigest === valuesDigest(values) &&
      Object.entries(this.postRenderDigests()).every(([field, digest]) => this.status[field] === digest);

    if (inSync) {
      // Drift uses up a force, whether it is corrected or only reported.
      if ((await this.handleDrift()) || !forced) return this.rest();
    } else if (!forced && this.isOutOfRetries()) return this.stall();

    const action = latest ? 'upgrade' : 'install';
    const Action = latest ? 'Upgrade' : 'Install';
    this.mark('Reconciling', 'True', 'Progressing', `Running '${action}' action`);
    this.mark('Ready', 'Unknown', 'Progressing', `Running '${action}' action`);
    await this.write('progressing', 'taken');

    if (!latest) this.status.history = undefined;
    const archive = Buffer.from(await (await fetch(artifact.url)).arrayBuffer());
    const [last] = latest ? await storedRevisions(this.world.api, this.release) : [];
    const serverSide = usesServerSideApply(this.release, action, last);
    const { code, stderr } = await this.runHelm({
      name: action,
      release: this.release,
      archive,
      values,
      serverSide,
    });
    await this.world.reached('applied');
    const stored = await this.record(action);
    Object.assign(this.status, this.postRenderDigests(), { lastAttemptedReleaseAction: action });
    this.unmark('Remediated');
    if (code === 0) {
      this.conclude('True', `${Action}Succeeded`, `Helm ${action} succeeded`);
      await this.write('released', 'recorded');
      return this.rest();
    }

    this.count('failures');
    this.conclude('False', `${Action}Failed`, `Helm ${action} failed: ${stderr.trim()}`);
    const strategy = spec[action]?.strategy;
    if (stored) {
      this.count(`${action}Failures`);
      await this.write('released', 'recorded');
    }
    if (strategy?.name === 'RetryOnFailure') {
      const interval = strategy.retryInterval ?? '5m';
      this.mark('Reconciling', 'True', 'ProgressingWithRetry', `retrying after ${interval}`);
      return parseFloat(interval) * (interval.endsWith('m') ? 60_000 : 1_000);
    }
    // A render error stores nothing, so the next pass finds the release in sync, and calls it Ready.
    return stored ? this.remediate() : RETRY_MS;
  }

  private async runHelm(action: Action): Promise<{ code: number | null; stderr: string }> {
    try {
      await applyCrds(this.world.target, action);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return { code: 1, stderr: `failed to apply CustomResourceDefinitions: ${error.message}` };
    }
    return upgrade(this.world.kubeconfig, action);
  }

  private async remediate(): Promise<number | undefined> {
    if (
      this.status.lastAttemptedReleaseAction === 'install' &&
      this.release.spec.install?.remediation?.remediateLastFailure
    ) {
      await uninstall(this.world.kubeconfig, this.release);
      // Flux last sees the revision just before Helm deletes it.
      this.status.history[0].status = 'uninstalling';
      this.mark('Remediated', 'True', 'UninstallSucceeded', 'Helm uninstall remediation succeeded');
      return this.stall();
    }
    const { retries = 0, remediateLastFailure = retries > 0 } = this.release.spec.upgrade?.remediation ?? {};
    const previous = this.status.history.find(({ status }: Json) => status !== 'failed');
    if (!previous || (this.isOutOfRetries() && !remediateLastFailure)) return this.stall();
    const revisions = await storedRevisions(this.world.api, this.release);
    const revision = revisions.find(({ version }) => version === previous.version);
    await rollBack(this.world.kubeconfig, this.release, revision ?? previous);
    await this.record('rollback');
    this.mark('Remediated', 'True', 'RollbackSucceeded', 'Helm rollback succeeded');
    this.mark('Ready', 'False', 'RollbackSucceeded', 'Helm rollback succeeded');
    if (this.isOutOfRetries()) return this.stall();
    this.mark('Reconciling', 'True', 'ProgressingWithRetry', 'Helm rollback succeeded');
    return RETRY_MS;
  }

  /** A force or a reset counts once, and only while it is the request that has not been handled yet. */
  private takeRequest(annotation: string, field: string): boolean {
    const { [annotation]: token, [REQUESTED_AT]: request } = this.release.metadata.annotations ?? {};
    const handled = [this.status[field], this.status.lastHandledReconcileAt];
    this.status[field] = token ?? this.status[field];
    return token !== undefined && token === request && !handled.includes(token);
  }

  /** Tells whether the release had drifted. */
  private async handleDrift(): Promise<boolean> {
    const { driftDetection } = this.release.spec;
    if (!['warn', 'enabled'].includes(driftDetection?.mode)) return false;
    const [revision] = await storedRevisions(this.world.api, this.release);
    const drifted = await handleDrift(this.world.target, revision, driftDetection);
    if (drifted && driftDetection.mode === 'warn')
      this.mark('Drifted', 'True', 'DriftDetected', 'Cluster state has drifted');
    else this.mark('Drifted', 'False', 'NoDriftDetected', 'No drift detected against the cluster state');
    return drifted;
  }

  private isOutOfRetries(): boolean {
    const action = this.status.lastAttemptedReleaseAction;
    const { strategy, remediation } = this.release.spec[action] ?? {};
    return (
      strategy?.name !== 'RetryOnFailure' && this.status[`${action}Failures`] > (remediation?.retries ?? 0)
    );
  }

  /** Copies Helm's storage into the status, and tells whether it holds a new revision. */
  private async record(action: string): Promise<boolean> {
    const known: Json[] = this.status.history ?? [];
    const revisions = await storedRevisions(this.world.api, this.release);
    if (revisions[0]?.version === known[0]?.version) return false;
    this.status.history = revisions.map(({ name, namespace, version, info, chart, config, manifest }) => ({
      apiVersion: 'v2',
      action: known.find((snapshot) => snapshot.version === version)?.action ?? action,
      name,
      namespace,
      version,
      status: info.status,
      chartName: chart.metadata.name,
      chartVersion: chart.metadata.version,
      configDigest: valuesDigest(config),
      digest: sha256(manifest ?? ''),
      firstDeployed: info.first_deployed.replace(/\.\d+/, ''),
      lastDeployed: info.last_deployed.replace(/\.\d+/, ''),
    }));
    if (revisions[0].info.status === 'deployed') {
      this.status.inventory = {
        entries: await Promise.all(objectsOf(revisions[0]).map((o) => this.entry(o))),
      };
    }
    return true;
  }

  private async entry(item: Manifest): Promise<Json> {
    const [v, group = ''] = item.apiVersion.split('/').reverse();
    const namespaced = (await this.world.api.path(item)).includes(`/namespaces/${item.metadata.namespace}/`);
    const name = item.metadata.name.replaceAll(':', '__');
    return { id: [namespaced ? item.metadata.namespace : '', name, group, item.kind].join('_'), v };
  }

  private postRenderDigests(): Json {
    const { postRenderers, commonMetadata } = this.release.spec;
    return {
      observedPostRenderersDigest: postRenderers && digestOf(postRenderers),
      observedCommonMetadataDigest: commonMetadata && digestOf(commonMetadata),
    };
  }

  private rest(): undefined {
    const { reason, message } = conditionOf(this.release, 'Released') ?? {};
    if (reason?.endsWith('Succeeded')) this.conclude('True', reason, message);
    else this.conclude('True', 'UpgradeSucceeded', 'Helm upgrade succeeded');
    this.unmark('Reconciling', 'Remediated');
    if (this.release.spec.upgrade?.strategy?.name === 'RetryOnFailure') return;
    const previous = this.status.history.findIndex(({ status }: Json) => status === 'superseded');
    if (previous > 0) this.status.history = this.status.history.slice(0, previous + 1);
  }

  private stall(): undefined {
    const released = conditionOf(this.release, 'Released');
    if (conditionOf(this.release, 'Ready').status !== 'False')
      this.conclude('False', released.reason, released.message);
    this.mark('Stalled', 'True', 'RetriesExceeded', `Failed to ${this.status.lastAttemptedReleaseAction}`);
    this.unmark('Reconciling');
  }

  private conclude(status: string, reason: string, message: string): void {
    for (const type of ['Ready', 'Released']) this.mark(type, status, reason, message);
  }

  private count(field: string): void {
    this.status[field] = (this.status[field] ?? 0) + 1;
  }

  private mark(type: string, status: string, reason: string, message: string): void {
    const old = conditionOf(this.release, type);
    const lastTransitionTime = old?.status === status ? old.lastTransitionTime : new Date().toISOString();
    const observedGeneration = this.release.metadata.generation;
    if (type === 'Reconciling') this.unmark('Stalled');
    const condition = { type, status, reason, message, observedGeneration, lastTransitionTime };
    if (old) Object.assign(old, condition);
    else this.status.conditions.push(condition);
  }

  private unmark(...types: string[]): void {
    this.status.conditions = this.status.conditions.filter(({ type }: Json) => !types.includes(type));
  }

  /** Conditions go first and in a request of their own, so that a watch sees half-written states. */
  private async write(afterConditions: Step, afterFields?: Step): Promise<void> {
    const { api, reached } = this.world;
    const changed = Object.keys(this.status).filter(
      (key) => !isDeepStrictEqual(this.status[key], this.written[key]),
    );
    const fields = changed
      .filter((key) => key !== 'conditions')
      .map((key) => [key, this.status[key] ?? null]);
    if (changed.includes('conditions'))
      await api.patchStatus(this.release, { conditions: this.status.conditions });
    await reached(afterConditions);
    if (fields.length > 0) await api.patchStatus(this.release, Object.fromEntries(fields));
    this.written = structuredClone(this.status);
    if (afterFields) await reached(afterFields);
  }
}
