/** A chart that looks up its own objects renders differently once it has written them. */
import { isDeepStrictEqual } from 'node:util';
import { runsToCompletion } from '../../domain/inventory.js';
import { field, isRecord } from '../../domain/json.js';
import { asText } from '../../domain/paths.js';
import { holdsKeys, sameKind, SECRET } from '../../domain/refs.js';
import { asServed } from '../dry-run/compare-live.js';
import { lookupOf } from '../inputs/inputs.js';
import { replacing } from '../inputs/what-if.js';
import { bodyOf, type Manifest, type ManifestObject } from '../render/manifest.js';
import type { Write } from '../compare/writes.js';
import type { Experiment, Experiments } from './experiments.js';
import { isWorkload } from './restarts.js';
import type { Subject } from './subject.js';
import { queryId } from '../../domain/trace/query.js';
import { foreignFields } from '../dry-run/managed-fields.js';

export interface OwnObjects {
  /** The objects and hooks of the release that the chart looks up. */
  readonly read: Manifest;
  /** As the stored revision wrote them, without what others have written since. */
  readonly asWritten: Experiment;
  /** The stored revision's install or upgrade, which still saw its Jobs and the version that it was leaving. */
  readonly asThen: Experiment;
  /** The same, and also without the objects and Secret values that it created. */
  readonly beforeCreated: Experiment;
}

export async function findOwnObjects(subject: Subject): Promise<OwnObjects> {
  const { release, stored, absent, answers } = subject;
  const read = [...stored.objects, ...stored.hooks].filter(({ ref }) => lookupOf(ref, answers.lookups));
  const previous = release.mode === 'install' || read.length === 0 ? undefined : await subject.previous();
  const before = ({ id }: ManifestObject): ManifestObject | undefined =>
    previous?.objects.find((each) => each.id === id);
  const isSecret = ({ ref }: ManifestObject): boolean => sameKind(ref, SECRET);

  const expired = read.filter(({ id, ref }) => absent.has(id) && runsToCompletion(ref));
  const versioned = read.filter(
    (object) => isWorkload(object.ref) || (previous?.otherChart && before(object) && !isSecret(object)),
  );
  const created = read.filter(
    (object) => !before(object) || (isSecret(object) && before(object)?.json !== object.json),
  );
  const mayHaveChanged = (object: ManifestObject): boolean => {
    const [live] = answers.lookups.find(({ query }) => queryId(query) === object.id)?.objects ?? [];
    const isAsWritten =
      holdsKeys(object.ref) &&
      isDeepStrictEqual(field(live, 'data'), field(asServed(object), 'data')) &&
      foreignFields([live]).length === 0;
    return !absent.has(object.id) && !isAsWritten;
  };
  const then = [
    ...expired.map((job) => [job.id, asLive(job)] as const),
    ...versioned.map((object) => [object.id, asLive(before(object))] as const),
  ];
  return {
    read,
    asWritten: replacing(read.filter(mayHaveChanged).map((object) => [object.id, asLive(object)])),
    asThen: { ...replacing(then), mode: release.mode },
    beforeCreated: {
      ...replacing([...created.map(({ id }) => [id, undefined] as const), ...then]),
      mode: release.mode,
    },
  };
}

/**
 * Whether the chart renders a text otherwise once it finds what it has generated, as one does that generates a token
 * at each use. Pinned calls give the same token each time, so this takes real renders.
 */
export async function changesOnceCreated(
  write: Write,
  own: OwnObjects,
  experiments: Experiments,
): Promise<boolean> {
  const first = await experiments.run({ ...own.beforeCreated, unpinned: true });
  const created = [...(first?.objects ?? []), ...(first?.hooks ?? [])].map(
    (object) => [object.id, asLive(object)] as const,
  );
  const second = await experiments.run({ ...own.beforeCreated, ...replacing(created), unpinned: true });
  return !first || !second || write.read(first) !== write.read(second);
}

/** Whether the text has a value of one of the release's Secrets in it, and not only a checksum of one. */
export function copiesSecret(text: string, { read }: OwnObjects): boolean {
  return read
    .filter(({ ref }) => sameKind(ref, SECRET))
    .flatMap((secret) => [field(bodyOf(secret), 'data'), field(asServed(secret), 'data')])
    .flatMap((data) => (isRecord(data) ? Object.values(data).map(asText) : []))
    .some((value) => value.length >= 8 && text.includes(value));
}

function asLive(object: ManifestObject | undefined): unknown {
  const body = object && asServed(object);
  return object && isRecord(body)
    ? { ...body, status: runsToCompletion(object.ref) ? { succeeded: 1 } : {} }
    : undefined;
}
