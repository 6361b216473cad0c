/**
 * A chart that looks up its own objects renders differently once it has written them. Experiments tell which of those
 * differences call for no upgrade: each renders the stored revision again, and shows it those objects in another state.
 */
import { runsToCompletion } from '../../domain/inventory.js';
import { field, isRecord, parseJson } from '../../domain/json.js';
import { asText, valueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { unlessPassing } from '../../domain/trace/failure.js';
import { versionOfAll } from '../../domain/trace/freshness.js';
import { queryId } from '../../domain/trace/query.js';
import type { Compared } from '../compare/differences.js';
import { changedPaths } from '../compare/fields.js';
import { asServed } from '../dry-run/compare-live.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Overrides } from '../render/answers.js';
import { bodyOf, type Manifest, type ManifestObject } from '../render/manifest.js';
import { isWorkload } from './restarts.js';
import type { Subject } from './subject.js';

/** A field in which a stored object differs from its renders. */
export interface Difference {
  readonly stored: ManifestObject;
  readonly renders: Manifest;
  readonly path: Path;
}

/** Renders with `objects` as `source` has them, or hidden if it lacks them. Empty if the chart fails on that. */
type Show = (objects: Manifest, source: Manifest) => Promise<Manifest>;

/** The differences that only the release's own writes explain. */
export async function explainedByOwnWrites(
  compared: readonly Compared[],
  subject: Subject,
): Promise<Difference[]> {
  const { release, stored: revision, absent, answers, render, observer } = subject;
  const all = compared.flatMap(({ stored, renders, paths }) =>
    stored ? paths.map((path) => ({ stored, renders, path })) : [],
  );
  const read = [...revision.objects, ...revision.hooks].filter(({ ref }) => lookupOf(ref, answers.lookups));
  if (all.length === 0 || read.length === 0) return [];
  observer.step?.("rendering it again to see what the release's own objects explain");
  const renderWith = async (overrides: Overrides): Promise<Manifest> => {
    const result = await render({ mode: release.mode, overrides }).catch(unlessPassing);
    return result ? [...result.objects, ...result.hooks] : [];
  };
  const show: Show = (objects, source) =>
    renderWith(new Map(objects.map(({ id }) => [id, asLive(source.find((each) => each.id === id))])));

  // A Job that has expired is no loss, even to a chart that copies it.
  const expired = read.filter(({ id, ref }) => absent.has(id) && runsToCompletion(ref));
  const unexpired = expired.length > 0 ? await show(expired, expired) : [];
  const explained = all.filter((each) => isAsStored(each, unexpired));

  const previous = release.mode === 'install' ? undefined : await subject.previous();
  const had = previous?.objects ?? [];
  const before = ({ id }: ManifestObject): ManifestObject | undefined => had.find((each) => each.id === id);
  // A chart may read its own Deployment to learn which version it is leaving.
  const versioned = read.filter(
    (object) =>
      isWorkload(object.ref) || (previous?.otherChart && before(object) && !sameKind(object.ref, SECRET)),
  );
  const leaving = versioned.length > 0 ? await show(versioned, had) : [];
  const created = read.filter(
    (object) => !before(object) || (sameKind(object.ref, SECRET) && before(object)?.json !== object.json),
  );
  const candidates = [
    ...all.filter((each) => isAsStored(each, leaving)),
    ...(await explainedByCreating(created, all, show)),
  ];
  if (candidates.length === 0) return explained;

  // What someone else has written since, such as a new password or a Service's address, does call for an upgrade.
  const controls = [await show(read, read)];
  // So does a changed input under the same checksum.
  const earlier = earlierInputsOf(subject);
  if (earlier.size > 0) controls.push(await renderWith(earlier));
  const isUnmoved = (each: Difference): boolean =>
    controls.every((control) => agrees(each, control, each.renders));
  return [...explained, ...candidates.filter(isUnmoved)];
}

/** What the lookups by name found when the release was last in sync, where that has changed and is still in memory. */
function earlierInputsOf({ baseline, answers }: Subject): Map<string, unknown> {
  return new Map(
    answers.lookups.flatMap(({ query, objects }) => {
      const found = query.name === undefined ? undefined : baseline?.inputs.get(queryId(query));
      const [old] = found?.members ?? [];
      const isChanged = old
        ? old.content !== undefined && old.version !== versionOfAll(objects)
        : objects.length > 0;
      return found && !found.own && isChanged ? [[queryId(query), parseJson(old?.content ?? '')]] : [];
    }),
  );
}

/** The stored revision has created these objects, so it was rendered without them. */
async function explainedByCreating(
  created: Manifest,
  all: readonly Difference[],
  show: Show,
): Promise<Difference[]> {
  // Two passwords that should be the same, and were generated apart, are worth an upgrade.
  const harmless = all.filter((each) => !copiesSecret(each, created));
  if (created.length === 0 || harmless.length === 0) return [];
  const first = await show(created, []);
  const moved = harmless.filter((each) => !agrees(each, first, each.renders));
  const restarts = moved.filter((each) => isPodMetadata(each) && isAsStored(each, first));
  const others = moved.filter((each) => !isAsStored(each, first));
  if (others.length === 0) return restarts;

  // A checksum of something generated: it is random at first, and changes once the chart finds what it has generated.
  const [second, replay] = await Promise.all([show(created, []), show(created, first)]);
  const checksums = others.filter((each) => {
    const [one, other, again] = [first, second, replay].map((objects) =>
      objects.find(({ id }) => id === each.stored.id),
    );
    return one && other && again && agrees(each, [each.stored], [one, other]) && !agrees(each, replay, [one]);
  });
  return [...restarts, ...checksums];
}

/** Whether the field in `objects` could be one more of `versions`. */
function agrees({ stored, path }: Difference, objects: Manifest, versions: Manifest): boolean {
  const object = objects.find(({ id }) => id === stored.id);
  const at = (each: ManifestObject): unknown => valueAt(bodyOf(each), path);
  return object !== undefined && changedPaths(at(object), versions.map(at)).length === 0;
}

function isAsStored(difference: Difference, objects: Manifest): boolean {
  return agrees(difference, objects, [difference.stored]);
}

function isPodMetadata({ stored, path }: Difference): boolean {
  return isWorkload(stored.ref) && path.slice(0, 3).join('.') === 'spec.template.metadata';
}

function copiesSecret({ stored, renders: [now], path }: Difference, objects: Manifest): boolean {
  if (sameKind(stored.ref, SECRET) && path[0] === 'data') return true;
  const text = asText(now && valueAt(bodyOf(now), path));
  return objects
    .filter(({ ref }) => sameKind(ref, SECRET))
    .flatMap((secret) => [field(bodyOf(secret), 'data'), field(asServed(secret), 'data')])
    .some(
      (data) =>
        isRecord(data) &&
        Object.values(data)
          .map(asText)
          .some((value) => value.length >= 8 && text.includes(value)),
    );
}

function asLive(object: ManifestObject | undefined): unknown {
  const body = object && asServed(object);
  return object && isRecord(body)
    ? { ...body, status: runsToCompletion(object.ref) ? { succeeded: 1 } : {} }
    : undefined;
}
