/**
 * Whether a custom resource stands for the data in a claim. Its claims are deleted with it, so which kinds own claims
 * is noted while the release is in sync.
 */
import { arrayAt, field, isRecord, stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { CRD } from '../../domain/refs.js';
import { versionOfAll } from '../../domain/trace/freshness.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import type { ManifestObject } from '../render/manifest.js';
import type { Subject } from '../upgrade/subject.js';
import { isDataKind } from './data-kinds.js';

const CLAIM = { apiGroup: '', kind: 'PersistentVolumeClaim' };
const STORAGE_SETTING = /^properties\.(.*(volumeClaim|storageClass|storageSize).*|persistence)$/i;

/** For the baseline: the kinds that own a claim beside the release's custom resources. Undefined if that is unknown. */
export async function claimOwnersOf(subject: Subject): Promise<readonly string[] | undefined> {
  const { stored, absent, baseline, log } = subject;
  const custom = stored.objects.filter(({ ref }) => !isBuiltIn(ref) && !isDataKind(ref) && ref.namespace);
  if (custom.length === 0 || custom.some(({ id }) => absent.has(id))) return baseline?.claimOwners;
  const known = new Set(baseline?.claimOwners);
  const kinds = new Set(custom.map(({ ref }) => ref.kind));
  const ownersIn = (claims: readonly unknown[]): string[] =>
    ownersOf(claims).filter((kind) => kinds.has(kind));
  for (const namespace of new Set(custom.map(({ ref }) => ref.namespace))) {
    const query = { ...CLAIM, namespace };
    const claims = await subject.read(query, 'metadata').catch(unlessForbidden);
    if (claims === undefined) return undefined;
    for (const kind of ownersIn(claims)) known.add(kind);
    log.dependOn({
      ...query,
      version: versionOfAll(claims),
      detail: 'metadata',
      recheck: (now) => (ownersIn(now).every((kind) => known.has(kind)) ? 'current' : 'outdated'),
    });
  }
  return [...known].sort();
}

/** Without a record of its owners, it is enough that the kind's schema allows for a claim. */
export async function mayOwnClaim({ ref, resource }: ManifestObject, subject: Subject): Promise<boolean> {
  if (isBuiltIn(ref)) return false;
  const recorded = subject.baseline?.claimOwners;
  const claims = (await subject.read({ ...CLAIM, namespace: ref.namespace }, 'metadata')) ?? [];
  if ([...(recorded ?? []), ...ownersOf(claims)].includes(ref.kind)) return true;
  if (recorded !== undefined || ref.namespace === undefined) return false;
  const [crd] =
    (await subject.read({ ...CRD, name: `${resource?.plural ?? ''}.${ref.apiGroup}` }, 'full')) ?? [];
  return arrayAt(crd, 'spec', 'versions').some((version) => {
    const spec = field(version, 'schema', 'openAPIV3Schema', 'properties', 'spec');
    const root = field(version, 'schema', 'openAPIV3Schema');
    return (
      field(spec ?? root, 'x-kubernetes-preserve-unknown-fields') === true || hasKey(spec, STORAGE_SETTING)
    );
  });
}

/** `pattern` is matched against each key with its parent, as in `storage.size`. */
export function hasKey(value: unknown, pattern: RegExp, parent = ''): boolean {
  if (Array.isArray(value)) return value.some((item) => hasKey(item, pattern, parent));
  const entries = isRecord(value) ? Object.entries(value) : [];
  return entries.some(([key, item]) => pattern.test(`${parent}.${key}`) || hasKey(item, pattern, key));
}

/** A release that is in sync is so whether or not its claims may be listed. */
function unlessForbidden(error: unknown): undefined {
  if (error instanceof TraceFailure && error.reason === 'Forbidden') return undefined;
  throw error;
}

function ownersOf(claims: readonly unknown[]): string[] {
  return claims
    .flatMap((claim) => arrayAt(claim, 'metadata', 'ownerReferences'))
    .flatMap((owner) => stringAt(owner, 'kind') ?? []);
}
