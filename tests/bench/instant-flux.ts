import { EventEmitter, on } from 'node:events';
import { object, type Api, type Json, type Manifest } from '../support/api.js';
import { sha256 } from '../support/chart-server.js';
import { HELM_RELEASE } from '../support/crds.js';
import type { ReleaseOptions } from '../support/flux.js';
import { FORCE_AT, idOf, LEDGER, revisionOf } from '../support/releases.js';

const PATIENCE_MS = 90_000;

/** Plays Flux without running Helm, so that thousands of repairs take minutes. Its releases are of a real size. */
export class InstantFlux {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private stopWatch!: () => void;

  private constructor(readonly api: Api) {}

  static async start(api: Api): Promise<InstantFlux> {
    const flux = new InstantFlux(api);
    flux.stopWatch = await api.watch(HELM_RELEASE, {}, (_, release) =>
      flux.changes.emit(idOf(release), release),
    );
    return flux;
  }

  async install({ id, values, metadata, spec }: Omit<ReleaseOptions, 'chart'>): Promise<Manifest> {
    const chartRef = { kind: 'HelmChart', name: id.split('/')[1] };
    const release = await this.api.apply(
      object(HELM_RELEASE, id, { metadata, spec: { interval: '5m', chartRef, values, ...spec } }),
    );
    return this.api.patchStatus(release, upgraded(release));
  }

  /**
   * Deletes an object, and brings it back once its release is forced. Gives the milliseconds from sending the
   * deletion to seeing the force on a watch.
   */
  async repair(release: Manifest, lost: Manifest): Promise<number> {
    const forcing = this.next(
      release,
      (now) => now.metadata.annotations?.[FORCE_AT] !== now.status.lastHandledForceAt,
    );
    const start = performance.now();
    const [[forced, at]] = await Promise.all([forcing, this.api.delete(lost)]);

    await this.api.apply(lost);
    // A baseline keeps no ledger, so it has no outcome to record.
    const ended = this.next(
      release,
      ({ metadata }) => metadata.annotations[LEDGER]?.includes('"repaired"') ?? true,
    );
    await Promise.all([ended, this.api.patchStatus(release, upgraded(forced))]);
    return at - start;
  }

  stop(): void {
    this.stopWatch();
  }

  private async next(
    release: Manifest,
    awaited: (release: Manifest) => boolean,
  ): Promise<[Manifest, number]> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    try {
      for await (const [now] of on(this.changes, idOf(release), { signal })) {
        if (awaited(now)) return [now, performance.now()];
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    throw new Error(`${idOf(release)} did not come to: ${awaited}`);
  }
}

/** The status that helm-controller leaves after one more revision. */
function upgraded(release: Manifest): Json {
  const { name, namespace, generation, annotations } = release.metadata;
  const version = revisionOf(release) + 1;
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const configDigest = sha256(JSON.stringify(release.spec.values ?? {}));
  const message = `Helm upgrade succeeded for release ${namespace}/${name}.v${version} with chart ${name}@1.0.0`;
  const condition = {
    status: 'True',
    reason: 'UpgradeSucceeded',
    message,
    observedGeneration: generation,
    lastTransitionTime: now,
  };
  const snapshot = {
    name,
    namespace,
    chartName: name,
    chartVersion: '1.0.0',
    configDigest,
    firstDeployed: now,
    lastDeployed: now,
  };
  return {
    observedGeneration: generation,
    conditions: ['Ready', 'Released'].map((type) => ({ type, ...condition })),
    history: ['deployed', 'superseded'].map((status, age) => ({
      ...snapshot,
      status,
      version: version - age,
      digest: sha256(`${name} ${version - age}`),
    })),
    storageNamespace: namespace,
    lastAttemptedGeneration: generation,
    lastAttemptedRevision: '1.0.0',
    lastAttemptedConfigDigest: configDigest,
    lastAttemptedReleaseAction: 'upgrade',
    lastHandledForceAt: annotations?.[FORCE_AT],
    lastHandledReconcileAt: annotations?.[FORCE_AT],
  };
}
