import { isDeepStrictEqual } from 'node:util';
import { field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { asText, contains, valueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { changedPaths } from '../compare/fields.js';
import type { ManifestObject } from '../render/manifest.js';
import type { LiveObject } from './dry-run.js';
import { isAppliedByFlux } from './managed-fields.js';

/** A manifest's object in the form in which the API server gives it back. */
export function asServed({ ref, applied }: ManifestObject): unknown {
  const body = parseJson(applied);
  const [data, stringData] = [field(body, 'data'), field(body, 'stringData')];
  if (!sameKind(ref, SECRET) || !isRecord(body) || !isRecord(stringData)) return body;
  const encoded = Object.entries(stringData).map(
    ([key, value]) => [key, Buffer.from(asText(value ?? undefined)).toString('base64')] as const,
  );
  return {
    ...body,
    stringData: undefined,
    data: { ...(isRecord(data) && data), ...Object.fromEntries(encoded) },
  };
}

/** Whether the live object has, at this path, what `wanted` would give it. */
export function alreadyHas({ now, after }: LiveObject, wanted: unknown, path: Path): boolean {
  if (now === undefined) return false;
  // An index means nothing where someone has added an item, so a list counts as a whole.
  const index = path.findIndex((step) => typeof step === 'number');
  const whole = index === -1 ? path : path.slice(0, index);
  if (after !== undefined && isAppliedByFlux(now))
    return isDeepStrictEqual(valueAt(after, whole), valueAt(now, whole));
  const isSet = (object: unknown): boolean => (valueAt(object, path) ?? undefined) !== undefined;
  return isSet(now) === isSet(wanted) && contains(valueAt(now, whole), valueAt(wanted, whole));
}

/** Whether the upgrade would leave all but the object's metadata as it is. */
export function keepsContent({ now, after }: LiveObject, wanted: unknown): boolean {
  return after === undefined
    ? contains(now, content(wanted))
    : isDeepStrictEqual(content(after), content(now));
}

/** The fields that the dry run shows the upgrade to change, whatever the manifests say. */
export function unappliedPaths({ now, after }: LiveObject): Path[] {
  return now === undefined || after === undefined ? [] : changedPaths(content(now), content(after));
}

function content(object: unknown): unknown {
  return { ...(isRecord(object) && object), metadata: undefined, status: undefined };
}

export function isClaimed(live: unknown): boolean {
  return stringAt(live, 'metadata', 'annotations', 'meta.helm.sh/release-name') !== undefined;
}

export function belongsTo(
  live: unknown,
  release: { readonly name: string; readonly namespace: string },
): boolean {
  const owner = (key: string): string | undefined =>
    stringAt(live, 'metadata', 'annotations', `meta.helm.sh/release-${key}`);
  return owner('name') === release.name && owner('namespace') === release.namespace;
}
