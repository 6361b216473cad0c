/** What applying a manifest makes of an object. It is worked out here because a dry run needs the right to write. */
import { arrayAt, field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { isLeftAlone, isMarked } from '../../domain/kustomization.js';
import { asText, contains } from '../../domain/paths.js';
import type { Ref } from '../../domain/refs.js';

/** The `fieldsV1` of those who apply the manifest and of all other writers, both at one place in the object. */
type Owners = readonly [ours: readonly unknown[], theirs: readonly unknown[]];

const BUILT_IN = /^(v1|(\w+|.*\.k8s\.io)\/.*)$/;
const APPLIERS = /^(kustomize-controller$|kubectl|before-first-apply$)/;
/** The tool that applies a manifest adds these, so a manifest that lacks them does not remove them. */
const ADDED = /^kustomize\.toolkit\.fluxcd\.io\/name(space)?$|\/last-applied-configuration$/;

/** Fields that the manifest no longer has are removed. The status, defaults and other writers' fields stay. */
export function appliedOver(live: unknown, manifest: unknown, { namespace, name }: Ref): unknown {
  if (isLeftAlone(manifest) || isLeftAlone(live) || (live && isMarked(manifest, 'ssa', 'ifnotpresent')))
    return live;
  const given = asSent(manifest, live, { namespace, name });
  const merges = [manifest, live].some((object) => isMarked(object, 'ssa', 'merge'));
  return merged(live ?? {}, given, ownersOf(live, given, merges));
}

function asSent(manifest: unknown, live: unknown, identity: object): unknown {
  const withAdded = (part: string): object | undefined => {
    const added = entriesAt(live, 'metadata', part).filter(([key]) => ADDED.test(key));
    return mapOf([...added, ...entriesAt(manifest, 'metadata', part)]);
  };
  const encoded = entriesAt(manifest, 'stringData').map(
    ([key, value]) => [key, Buffer.from(asText(value)).toString('base64')] as const,
  );
  return {
    ...mapOf(entriesAt(manifest)),
    ...{ apiVersion: field(live ?? manifest, 'apiVersion'), status: undefined },
    metadata: { ...identity, labels: withAdded('labels'), annotations: withAdded('annotations') },
    ...(field(manifest, 'kind') === 'Secret' && {
      type: field(manifest, 'type') ?? field(live, 'type') ?? 'Opaque',
      data: mapOf([...entriesAt(manifest, 'data'), ...encoded]),
      stringData: undefined,
    }),
  };
}

/**
 * Flux takes over what kubectl has set, unless told to merge. If Flux does not manage the object, the manifest is taken
 * to come from whoever owns one of its fields or, if nobody does, to replace what all have written.
 */
function ownersOf(live: unknown, given: unknown, merges: boolean): Owners {
  const writers = arrayAt(live, 'metadata', 'managedFields').map((entry) => {
    const set = field(entry, 'fieldsV1');
    const data = mapOf([...entriesAt(set, 'f:data'), ...entriesAt(set, 'f:stringData')]);
    // An update also comes to own the defaults, which the API server would fill in again.
    const ownsDefaults =
      stringAt(entry, 'operation') === 'Update' && BUILT_IN.test(stringAt(live, 'apiVersion') ?? '');
    const owned = entriesAt(set).filter(([step]) => !ownsDefaults || step !== 'f:spec');
    return {
      entry,
      name: stringAt(entry, 'manager') ?? '',
      set: { ...mapOf(owned), 'f:data': data },
    };
  });
  const flux = writers.filter(({ name }) => name === 'kustomize-controller');
  const candidates = writers.filter(({ entry }) => stringAt(entry, 'subresource') === undefined);
  const sharing = candidates.filter(({ set }) => ownsAny({ ...set, 'f:metadata': undefined }, given));
  const byHand = candidates.filter(({ name }) => !merges && APPLIERS.test(name));
  const ours = flux.length > 0 ? [...flux, ...byHand] : sharing.length > 0 ? sharing : candidates;
  return [ours.map(({ set }) => set), writers.filter((each) => !ours.includes(each)).map(({ set }) => set)];
}

function ownsAny(set: unknown, given: unknown): boolean {
  if (set === undefined || given === undefined) return false;
  return (
    !isRecord(given) || Object.entries(given).some(([key, item]) => ownsAny(field(set, `f:${key}`), item))
  );
}

/** In a field set, `f:` names a key of a map, and `k:` an item of a list by its keys. */
function merged(live: unknown, given: unknown, [ours, theirs]: Owners, inValues = false): unknown {
  // The API server drops a null, except where the schema leaves the fields open. Among Helm values it removes a default.
  if (given === null) return inValues ? null : merged(live, undefined, [ours, theirs]);
  if (given === undefined && (ours.length === 0 || theirs.length === 0))
    return ours.length ? undefined : live;
  const steps = [...ours, ...theirs].flatMap((set) => entriesAt(set).map(([step]) => step));
  const under = (step: string): Owners => [
    ours.flatMap((set) => field(set, step) ?? []),
    theirs.flatMap((set) => field(set, step) ?? []),
  ];
  const isAtomic = ours.length > 0 && steps.length === 0;
  if (isRecord(live) && isRecord(given ?? {}) && !isAtomic) {
    const keys = new Set([...Object.keys(live), ...entriesAt(given).map(([key]) => key)]);
    const entries = [...keys].map(
      (key) =>
        [
          key,
          merged(field(live, key), field(given, key), under(`f:${key}`), inValues || key === 'values'),
        ] as const,
    );
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  const keyed = [...new Set(steps)].filter((step) => step.startsWith('k:'));
  if (!Array.isArray(live)) return given ?? live;
  if (keyed.length === 0) return given === undefined || (!isAtomic && contains(live, given)) ? live : given;
  const items = [...arrayAt(given)];
  const others = live.flatMap((item: unknown) => {
    const step = keyed.find((each) => contains(item, parseJson(each.slice(2)))) ?? '';
    const keys = entriesAt(parseJson(step.slice(2)));
    // A manifest may leave a key, such as a port's protocol, to its default.
    const index = items.findIndex(
      (other) => keys.length > 0 && keys.every(([key, value]) => (field(other, key) ?? value) === value),
    );
    if (index === -1) return merged(item, undefined, under(step)) ?? [];
    items[index] = merged(item, items[index], under(step));
    return [];
  });
  return [...items, ...others];
}

function entriesAt(value: unknown, ...path: readonly string[]): [string, unknown][] {
  const found = field(value, ...path);
  return isRecord(found) ? Object.entries(found) : [];
}

function mapOf(entries: readonly (readonly [string, unknown])[]): object | undefined {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
