/** Which of a release's revisions a trace goes by. */
import { failureOf } from '../domain/trace/basis.js';
import type { Release } from '../domain/helm-release.js';
import type { HelmSettings } from '../domain/helm-settings.js';
import { SECRET } from '../domain/refs.js';
import { shellWord } from '../domain/text.js';
import type { Dependency } from '../domain/trace/finding.js';
import { readStoredRelease, RevisionAbsent, type StoredRelease } from './stored-release.js';
import { toJson } from './go-yaml/read.js';
import type { Limits } from '../domain/trace/limits.js';
import type { Ports } from '../tracer/ports.js';

export type Revisions =
  | { readonly type: 'deployed'; readonly deployed: StoredRelease }
  /** `deployed` is the last that succeeded, or the rollback to it. */
  | { readonly type: 'failed'; readonly failed: StoredRelease; readonly deployed?: StoredRelease }
  /** Helm has nothing of Flux's last attempt: the chart did not render, or the install was removed again. */
  | { readonly type: 'unstored'; readonly deployed?: StoredRelease }
  | { readonly type: 'changed-by-hand'; readonly message: string };

/** Helm's storage of one release. */
export class Storage {
  constructor(
    private readonly release: Release,
    private readonly settings: HelmSettings,
    private readonly ports: Ports,
    private readonly limits: Limits,
  ) {}

  async revision(version: number): Promise<StoredRelease | undefined> {
    const { release, settings, ports, limits } = this;
    if (version < 1) return undefined;
    return readStoredRelease(release, settings, ports, limits, { ...release.newest, version }).catch(
      (error: unknown) => {
        if (error instanceof RevisionAbsent) return undefined;
        throw error;
      },
    );
  }

  async revisions(dependOn: (dependency: Dependency) => void): Promise<Revisions> {
    const { release } = this;
    const { newest, history, attemptedChart, attemptedValues } = release;
    if (newest === undefined || newest.status === 'uninstalled') return { type: 'unstored' };
    const stored = await this.revision(newest.version);
    dependOn(this.#whileItIs(stored?.status));
    if (stored === undefined || stored.status !== newest.status) return this.#byHand(stored);

    if (stored.status === 'failed') {
      const last = history.find(({ status }) => status === 'deployed' || status === 'superseded');
      return { type: 'failed', failed: stored, deployed: last && (await this.revision(last.version)) };
    }
    const isWanted = (revision: typeof newest): boolean =>
      (attemptedValues ?? revision.configDigest) === revision.configDigest &&
      (attemptedChart ?? revision.chartVersion) === revision.chartVersion;
    const before = stored.description.startsWith('Rollback')
      ? await this.revision(newest.version - 1)
      : undefined;
    if (before?.status === 'failed') {
      // Flux soon drops a failed revision from its history.
      const tried = history.find(({ version }) => version === before.revision);
      if (tried ? isWanted(tried) : isWanted(newest) && isSameRelease(before, stored))
        return { type: 'failed', failed: before, deployed: stored };
    }
    const isUnstored = failureOf(release) === 'UpgradeFailed' && !isWanted(newest);
    return { type: isUnstored ? 'unstored' : 'deployed', deployed: stored };
  }

  /** Flux notices what the helm command has done only at its next interval. */
  #whileItIs(status: string | undefined): Dependency {
    const { name = '', version = 0 } = this.release.newest ?? {};
    return {
      ...SECRET,
      namespace: this.settings.storageNamespace,
      name: `sh.helm.release.v1.${name}.v${version}`,
      version: '',
      detail: 'metadata',
      recheck: ([secret]) => (secret?.metadata.labels?.status === status ? 'current' : 'outdated'),
    };
  }

  async #byHand(stored: StoredRelease | undefined): Promise<Revisions> {
    const { ref, newest } = this.release;
    const later = await this.revision((newest?.version ?? 0) + 1);
    const command = later ? (later.description.startsWith('Rollback') ? 'rollback' : 'upgrade') : 'uninstall';
    const what =
      later || stored === undefined || stored.status.startsWith('uninstall')
        ? `someone ran helm ${command}`
        : `Helm no longer has revision ${stored.revision} as Flux left it`;
    const fix = `flux reconcile helmrelease ${shellWord(ref.name)} -n ${shellWord(ref.namespace ?? '')}`;
    return {
      type: 'changed-by-hand',
      message: `${what}, which Flux has not noticed; to put the release back: ${fix}`,
    };
  }
}

function isSameRelease(a: StoredRelease, b: StoredRelease): boolean {
  return a.chart.version === b.chart.version && toJson(a.values) === toJson(b.values);
}
