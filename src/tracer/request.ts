import type { Release } from '../domain/helm-release.js';
import type { HelmSettings } from '../domain/helm-settings.js';
import type { KubeObject } from '../domain/objects.js';
import type { Limits } from '../domain/trace/limits.js';
import type { Caches } from './caches.js';
import type { Baseline } from './inputs/inputs.js';
import type { Outline } from './inputs/memory.js';
import type { ChartSources } from './load/deployed-chart.js';
import type { ClusterOverrides } from './load/overrides.js';
import type { Proposal } from './load/proposal.js';
import type { ReadLog } from './load/read-log.js';
import type { Observer, Ports, Turn } from './ports.js';
import type { Workspace } from './workspace.js';

/** What to plan: a force of a HelmRelease, or what Flux would do after an edit, which may also create the release. */
export type Request = (
  | { readonly release: KubeObject; readonly edit?: undefined }
  | { readonly release?: KubeObject; readonly edit: Proposal }
) & {
  /** A chart on disk, to use in place of the source's artifact. */
  readonly chart?: string;
  /** Where the cluster is taken to differ from what it is. */
  readonly overrides?: ClusterOverrides;
  /** What the lookups found when the release was last in sync. */
  readonly baseline?: Baseline;
  /** What the cluster serves now, to compare with the baseline. */
  readonly apis?: Baseline['apis'];
  /** What the release's ReleaseTrace keeps for the tracer. The baseline comes from there, unless one is given. */
  readonly memory?: unknown;
  /** The plan of the force that has just run, to check the newest revision against. */
  readonly forced?: Outline;
  /** Plan a force even if the release is in sync. */
  readonly alwaysPlan?: boolean;
  /** Only find out what the chart looks up. Nothing is compared or dry-run, so `fresh` then means only that it renders. */
  readonly onlyLookups?: boolean;
  /** Also show old and new values. */
  readonly diff?: boolean;
  /** kustomize-controller may have put the value of a Secret into the release, so a diff shows only the chart's own text. */
  readonly isSubstituted?: boolean;
};

/** What the traces of one process share. */
export interface Tracer {
  readonly ports: Ports;
  readonly inCluster: boolean;
  readonly caches?: Caches;
  readonly limits?: Limits;
  /** As helm-controller's flag of that name. */
  readonly defaultServiceAccount?: string;
  /** The account that helm-controller runs as. */
  readonly fluxServiceAccount?: { readonly namespace: string; readonly name: string };
}

export interface TraceOptions extends Tracer {
  readonly observer: Observer;
  readonly signal: AbortSignal;
  readonly turn?: Turn;
}

/** What the steps of one trace share. */
export interface Context {
  readonly request: Request;
  readonly options: TraceOptions;
  /** With the edit applied, if there is one. */
  readonly release: Release;
  readonly settings: HelmSettings;
  /** The cluster that the release is installed in. */
  readonly cluster: Ports;
  readonly sources: ChartSources;
  readonly log: ReadLog;
  readonly space: Workspace;
}
