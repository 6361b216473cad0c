import { readQuery, versionOf } from '../../domain/trace/freshness.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { isValidName, isValidNamespace, type Ref } from '../../domain/refs.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Ports } from '../ports.js';

export interface Artifact {
  readonly url: string;
  readonly digest: string;
  readonly revision: string;
}

export interface Source {
  readonly ref: Ref;
  /** Unset if the source is absent, or has none yet. */
  readonly artifact: Artifact | undefined;
  /** When the artifact was last built, in milliseconds since the epoch. */
  readonly builtAt: number;
  readonly dependency: Dependency;
}

const SOURCE_KINDS = ['HelmChart', 'OCIRepository', 'ExternalArtifact'];

export async function readSource(settings: HelmSettings, ports: Ports): Promise<Source> {
  const ref = sourceOf(settings);
  const answer = await ports.read((reader) => readQuery(reader, ref, 'full'));
  if (answer.state === 'unknown') throw new TraceFailure(answer.reason, answer.message);
  const artifact = answer.state === 'present' ? artifactOf(answer.items[0]) : undefined;
  const built =
    answer.state === 'present' ? stringAt(answer.items[0], 'status', 'artifact', 'lastUpdateTime') : '';
  return {
    ref,
    artifact,
    builtAt: Date.parse(built ?? ''),
    dependency: { ...ref, version: versionOf(answer), recheck: whileItHas(artifact) },
  };
}

/** Whether Flux has the version `deployed` from this artifact, whose Chart.yaml has `version`. */
export function isDeployed(deployed: string, { ref, artifact }: Source, version: string): boolean {
  const build = buildOf(ref, artifact);
  return deployed === version || (build !== undefined && deployed.endsWith(`+${build}`));
}

/** The start of a digest, which Flux puts in the chart's version unless its DisableChartDigestTracking is on. */
export function buildOf({ kind }: Ref, artifact: Artifact | undefined): string | undefined {
  return kind === 'HelmChart' ? undefined : /\w+:(\w+)$/.exec(artifact?.revision ?? '')?.[1]?.slice(0, 12);
}

/** The version under which Flux deploys a chart. Where it adds `build`, it also writes the rest as plain semver. */
export function versionInFlux(own: string, build: string | undefined, { controller }: HelmSettings): string {
  if (build === undefined || controller.featureGates.includes('DisableChartDigestTracking')) return own;
  const [, major = '', minor = '0', patch = '0', rest = ''] =
    /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?([^+]*)/.exec(own) ?? [];
  return `${major}.${minor}.${patch}${rest}+${build}`;
}

export function sourceOf({ source: { kind, namespace, name } }: HelmSettings): Ref {
  if (!SOURCE_KINDS.includes(kind) || !isValidNamespace(namespace) || !isValidName(name)) {
    throw new TraceFailure(
      'ChartUnavailable',
      `the release names no ${SOURCE_KINDS.join(', ')} as its source`,
    );
  }
  return { apiGroup: 'source.toolkit.fluxcd.io', kind, namespace, name };
}

export function artifactOf(source: KubeObject | undefined): Artifact | undefined {
  const [url, digest, revision = ''] = ['url', 'digest', 'revision'].map((key) =>
    stringAt(source, 'status', 'artifact', key),
  );
  return url === undefined || digest === undefined ? undefined : { url, digest, revision };
}

/** A source's conditions and times are rewritten without a new chart. */
function whileItHas(artifact: Artifact | undefined): Dependency['recheck'] {
  return ([source]) =>
    JSON.stringify(artifactOf(source)) === JSON.stringify(artifact) ? 'current' : 'outdated';
}
