import type { HelmSettings } from '../../domain/helm-settings.js';
import type { Ref } from '../../domain/refs.js';
import type { Finding } from '../../domain/trace/finding.js';
import type { Baseline } from '../inputs/inputs.js';
import type { Chart } from '../load/deployed-chart.js';
import type { ReadLog } from '../load/read-log.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import type { Vocabulary } from '../load/vocabulary.js';
import type { DryRun } from '../dry-run/dry-run.js';
import type { Observer } from '../ports.js';
import type { Answers } from '../render/answers.js';
import type { Variation } from '../render/helm.js';
import type { Manifest, Render } from '../render/manifest.js';
import type { ChartCrd } from './crds.js';
import type { Absent } from './effects.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Detail } from '../../domain/reads.js';
import type { Query } from '../../domain/trace/query.js';

/** What to render, and what to compare it with. */
export interface Setup {
  readonly action: 'install' | 'upgrade';
  /** For an install, `upgrade` has what `spec.install` says. */
  readonly settings: HelmSettings;
  readonly chart: Chart;
  /** The chart's version and the values. */
  readonly rendered: Renderable;
  /** The revision that the upgrade starts from. */
  readonly newest?: StoredRelease;
  /** Namespaces that do not exist yet, and will by the time of the install. */
  readonly comingNamespaces?: readonly string[];
}

/** The release that is being traced, with its renderer and its dry run. The later steps do all their I/O through it. */
export interface Subject extends Pick<Setup, 'action' | 'settings' | 'comingNamespaces'> {
  /** `revision` is the newest, and `mode` that of Flux's last render. */
  readonly release: Pick<Renderable, 'name' | 'namespace' | 'revision' | 'mode' | 'values' | 'defaults'> &
    Partial<Pick<StoredRelease, 'applyMethod' | 'deployedAt' | 'bytes'>>;
  /** Flux's reason, if its last attempt has left the release not Ready. */
  readonly failure?: string;
  /** Whether Flux's drift detection corrects what it finds. */
  readonly correctsDrift: boolean;
  /** What the upgrade starts from. */
  readonly stored: Render;
  /** Whether the cluster has each of those objects, and each of `crds`. */
  readonly objects: Finding['objects'];
  readonly absent: Absent;
  readonly vocabulary: Vocabulary;
  readonly crds: readonly ChartCrd[];
  /** What the lookups found when the release was last in sync. */
  readonly baseline?: Baseline;
  /** What the cluster serves now, if that has been read. */
  readonly apis?: Baseline['apis'];
  /** Its last revision failed, although a rollback may have left it Ready. */
  readonly hasFailed?: boolean;
  readonly answers: Pick<Answers, 'lookups' | 'missedGroups'>;
  readonly log: Pick<ReadLog, 'dependOn' | 'dependOnContent'>;
  readonly dryRun: Pick<DryRun, 'run'>;
  readonly observer: Observer;
  readonly render: (variation: Variation) => Promise<Render>;
  /** The objects and hooks of a stored revision. */
  readonly parse: (revision: Renderable) => Promise<Render>;
  /** Whether the next upgrade would be run by Helm 3. */
  readonly hasHelm3: boolean;
  /** A live read, which is no lookup of the chart. Undefined if the kind is not served. It rejects if it cannot tell. */
  readonly read: (query: Query, detail: Detail) => Promise<readonly KubeObject[] | undefined>;
  /** Those of the namespaces that are being deleted. */
  readonly terminating: (namespaces: readonly string[]) => Promise<Ref[]>;
  /** The revision before the rendered one, if Helm still has it. */
  readonly previous: () => Promise<{ readonly objects: Manifest; readonly otherChart: boolean } | undefined>;
}
