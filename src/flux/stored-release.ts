import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { arrayAt, field, parseJson, stringAt } from '../domain/json.js';
import type { LiveReader } from '../domain/reads.js';
import { describeRef, isValidNamespace, SECRET, type Ref } from '../domain/refs.js';
import type { Revision } from '../domain/helm-release.js';
import type { HelmSettings } from '../domain/helm-settings.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { versionOfAll } from '../domain/trace/freshness.js';
import { contentOf, type ChartContent } from './chart-content.js';
import { helmVersionOf, type HelmVersion } from './helm-version.js';
import { tooLarge, type Limits } from '../domain/trace/limits.js';

/** How a chart is rendered: what it sees as `.Release.IsInstall` and `.Release.Revision`. */
export type RenderMode = 'install' | { readonly upgradeTo: number };

/** What it takes to render a release, whether or not Helm has stored a revision of it. */
export interface Renderable {
  readonly name: string;
  readonly namespace: string;
  /** 0 if there is none. */
  readonly revision: number;
  readonly mode: RenderMode;
  readonly chart: { readonly name: string; readonly version: string };
  readonly values: unknown;
  /** The chart's values as Helm used them. With `preserveValues`, they are those of an older chart. */
  readonly defaults?: unknown;
  readonly manifest: string;
  /** The manifest of each hook. */
  readonly hooks: readonly string[];
}

/** A revision, as Helm stored it. */
export interface StoredRelease extends Renderable {
  readonly content: ChartContent;
  /** When Helm began on it, in milliseconds since the epoch. */
  readonly deployedAt: number;
  readonly helmVersion: HelmVersion;
  /** Helm's own word, such as `deployed` or `failed`. */
  readonly status: string;
  /** That of a failed revision may quote values. It is for matching, never for showing. */
  readonly description: string;
  /** `ssa` or `csa`. Helm 3 notes none. */
  readonly applyMethod?: string;
  /** The stored bytes. Only who may read the release's values knows them, so they can key an HMAC. */
  readonly bytes: Buffer;
  /** That of the Secret that holds it, as `versionOfAll` gives it. */
  readonly storageVersion: string;
}

export const RELEASE_NAME = /^[a-z0-9][-a-z0-9.]{0,52}$/;

/** Resolves to undefined if Helm's storage lacks the revision, as after `helm uninstall`. */
export async function readStoredRelease(
  { name = '', namespace = '', version: revision }: Revision,
  settings: HelmSettings,
  cluster: LiveReader,
  limits: Limits,
): Promise<StoredRelease | undefined> {
  const storage = settings.storageNamespace ?? '';
  if (!RELEASE_NAME.test(name) || ![namespace, storage].every(isValidNamespace) || revision < 1) {
    throw new TraceFailure('InvalidInput', 'the status of the release does not name a Helm revision');
  }

  const ref = storageOf({ name, version: revision }, settings);
  const read = await cluster.read((reader) => reader.get(ref, 'full'));
  if (read.state === 'unknown') throw new TraceFailure(read.reason, read.message);
  if (read.state !== 'present') return undefined;
  const bytes = Buffer.from(stringAt(read.object, 'data', 'release') ?? '', 'base64');
  const stored = await decode(bytes, limits);
  const chartName = stringAt(stored, 'chart', 'metadata', 'name');
  const version = stringAt(stored, 'chart', 'metadata', 'version');
  if (chartName === undefined || version === undefined) {
    throw new TraceFailure('InvalidInput', `${describeRef(ref)} does not hold a Helm release`);
  }
  const description = stringAt(stored, 'info', 'description') ?? '';
  return {
    name,
    namespace,
    revision,
    mode: modeOf(revision, description),
    chart: { name: chartName, version },
    values: field(stored, 'config') ?? {},
    defaults: field(stored, 'chart', 'values'),
    content: contentOf(field(stored, 'chart')),
    deployedAt: Date.parse(stringAt(stored, 'info', 'last_deployed') ?? ''),
    manifest: stringAt(stored, 'manifest') ?? '',
    hooks: hooksOf(stored),
    helmVersion: helmVersionOf(stored),
    status: stringAt(stored, 'info', 'status') ?? 'unknown',
    description,
    applyMethod: stringAt(stored, 'apply_method'),
    bytes,
    storageVersion: versionOfAll([read.object]),
  };
}

/** The Secret in which Helm stores a revision. */
export function storageOf({ name = '', version }: Revision, { storageNamespace }: HelmSettings): Ref {
  return { ...SECRET, namespace: storageNamespace, name: `sh.helm.release.v1.${name}.v${version}` };
}

export function hooksOf(release: unknown): string[] {
  return arrayAt(release, 'hooks').flatMap((hook) => stringAt(hook, 'manifest') ?? []);
}

/** A rollback copies the manifest of an earlier revision, and an install that replaces another has a later number. */
function modeOf(revision: number, description: string): RenderMode {
  const rendered = Number(/^Rollback to (\d+)$/.exec(description)?.[1] ?? revision);
  return rendered <= 1 || /^Install complete$|^Release ".*" failed/.test(description)
    ? 'install'
    : { upgradeTo: rendered };
}

/** Helm compresses a release, and encodes it once more than a Secret needs. */
async function decode(bytes: Buffer, { releaseBytes }: Limits): Promise<unknown> {
  const packed = Buffer.from(bytes.toString(), 'base64');
  try {
    return parseJson((await promisify(gunzip)(packed, { maxOutputLength: releaseBytes })).toString());
  } catch (error) {
    if (stringAt(error, 'code') === 'ERR_BUFFER_TOO_LARGE')
      throw tooLarge('the stored release', releaseBytes);
    return undefined;
  }
}
