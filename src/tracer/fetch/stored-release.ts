import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { field, parseJson, stringAt } from '../../domain/json.js';
import { describeRef, isValidNamespace, SECRET } from '../../domain/refs.js';
import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { TraceFailure } from '../failure.js';
import { integerAssignments } from './integers.js';
import { tooLarge, type Limits } from '../limits.js';
import type { Ports } from '../ports.js';

/** How a chart is rendered: what it sees as `.Release.IsInstall` and `.Release.Revision`. */
export type RenderMode = 'install' | { readonly upgradeTo: number };

/** The deployed revision, as Helm stored it. */
export interface StoredRelease {
  readonly name: string;
  readonly namespace: string;
  readonly revision: number;
  readonly mode: RenderMode;
  readonly chart: { readonly name: string; readonly version: string };
  readonly values: unknown;
  /** `--set` assignments that repeat some of the values, to give them their type. */
  readonly integers: readonly string[];
  readonly manifest: string;
  readonly helmMajor: 3 | 4;
}

const RELEASE_NAME = /^[a-z0-9][-a-z0-9.]{0,52}$/;

/** The names come from the status: the spec may ask for others by now, and Flux shortens long ones. */
export async function readStoredRelease(
  { newest }: Release,
  settings: HelmSettings,
  ports: Ports,
  limits: Limits,
): Promise<StoredRelease> {
  const { name = '', namespace = '', version: revision = 0 } = newest ?? {};
  const storage = settings.storageNamespace ?? '';
  if (!RELEASE_NAME.test(name) || ![namespace, storage].every(isValidNamespace) || revision < 1) {
    throw new TraceFailure('InvalidInput', 'the status of the release does not name a Helm revision');
  }

  const ref = { ...SECRET, namespace: storage, name: `sh.helm.release.v1.${name}.v${revision}` };
  const read = await ports.read((reader) => reader.get(ref, 'full'));
  if (read.state === 'unknown') throw new TraceFailure(read.reason, read.message);
  if (read.state !== 'present') {
    throw new TraceFailure('InvalidInput', `${describeRef(ref)}, where Helm stores the release, is absent`);
  }
  const stored = await decode(stringAt(read.object, 'data', 'release') ?? '', limits);
  const chartName = stringAt(stored, 'chart', 'metadata', 'name');
  const version = stringAt(stored, 'chart', 'metadata', 'version');
  if (chartName === undefined || version === undefined) {
    throw new TraceFailure('InvalidInput', `${describeRef(ref)} does not hold a Helm release`);
  }
  if (stringAt(stored, 'info', 'status') !== 'deployed') {
    throw new TraceFailure('InvalidInput', `Helm no longer has revision ${revision} as the deployed one`);
  }
  return {
    name,
    namespace,
    revision,
    mode: modeOf(revision, stringAt(stored, 'info', 'description') ?? ''),
    chart: { name: chartName, version },
    values: field(stored, 'config') ?? {},
    integers: integerAssignments(settings, field(stored, 'config')),
    manifest: stringAt(stored, 'manifest') ?? '',
    helmMajor: helmMajorOf(stored),
  };
}

/** Helm 4 notes how it applied a release, even in a dry run. */
export function helmMajorOf(release: unknown): 3 | 4 {
  return stringAt(release, 'apply_method') === undefined ? 3 : 4;
}

/** A rollback copies the manifest of an earlier revision, and an install that replaces another has a later number. */
function modeOf(revision: number, description: string): RenderMode {
  const rendered = Number(/^Rollback to (\d+)$/.exec(description)?.[1] ?? revision);
  return rendered <= 1 || description === 'Install complete' ? 'install' : { upgradeTo: rendered };
}

/** Base64 twice, as Helm encodes what it puts in the Secret, and then gzip. */
async function decode(data: string, { releaseBytes }: Limits): Promise<unknown> {
  const packed = Buffer.from(Buffer.from(data, 'base64').toString(), 'base64');
  try {
    return parseJson((await promisify(gunzip)(packed, { maxOutputLength: releaseBytes })).toString());
  } catch (error) {
    if (stringAt(error, 'code') === 'ERR_BUFFER_TOO_LARGE')
      throw tooLarge('the stored release', releaseBytes);
    return undefined;
  }
}
