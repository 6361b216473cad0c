/** Compares a plan with what its upgrade really did, going by the live objects alone. */
import { isDeepStrictEqual } from 'node:util';
import type { Json, Manifest } from '../support/api.js';

/** By `KIND/NAME`. */
export type Snapshot = Map<string, Manifest>;

const idOf = ({ kind, name }: Json) => `${kind}/${name}`;
const isHook = (item?: Manifest) => item?.metadata.annotations?.['helm.sh/hook'] !== undefined;
const isMap = (value: Json) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** One line for each way in which the two differ. */
export function differencesFromPlan(plan: Json, before: Snapshot, after: Snapshot): string[] {
  // The name of an object that goes may be masked, since what it came from has gone too.
  const gone = [...before.values()].filter(({ kind, metadata }) => !after.has(`${kind}/${metadata.name}`));
  const unmasked = (change: Json) => {
    const index = gone.findIndex(
      ({ kind, metadata }) => kind === change.kind && isWithin(change.name, metadata.name),
    );
    return change.action === 'Remove' && index >= 0
      ? { ...change, name: gone.splice(index, 1)[0]!.metadata.name }
      : change;
  };
  const isMasked = ({ name }: Json) => Number(name.includes('*'));
  const planned: Json[] = [...plan.changes, ...plan.sideEffects]
    .sort((a, b) => isMasked(a) - isMasked(b))
    .map(unmasked);
  const ids = new Set([...before.keys(), ...after.keys(), ...planned.map(idOf)]);
  const objects = [...ids].filter((id) => !isHook(before.get(id) ?? after.get(id)));
  // Helm deletes a hook that is still there, and creates it again.
  const ran = [...ids].filter(
    (id) => isHook(after.get(id)) && after.get(id)!.metadata.uid !== before.get(id)?.metadata.uid,
  );
  const restarted = objects.filter((id) => {
    const [old, now] = [before, after].map((snapshot) => snapshot.get(id)?.spec?.template);
    return old && now && !isDeepStrictEqual(old, now);
  });
  return [
    ...objects.flatMap((id) => {
      const changes = planned.filter((change) => idOf(change) === id);
      return compareObject(changes, before.get(id), after.get(id), plan.truncated).map(
        (line) => `${id}: ${line}`,
      );
    }),
    ...compareLists('run the hook', plan.hooks.map(idOf), ran),
    ...compareLists('restart', plan.restarts.map(idOf), restarted),
  ];
}

function compareObject(
  changes: Json[],
  old: Manifest | undefined,
  now: Manifest | undefined,
  truncated = false,
): string[] {
  const actions = [...new Set(changes.map(({ action }) => action))].join(' and ') || 'nothing';
  const unless = (isRight: boolean, what: string) =>
    isRight ? [] : [`the plan has ${actions}, and it ${what}`];
  if (!old)
    return now
      ? unless(actions === 'Add' || actions === 'Restore', 'was created')
      : unless(false, 'does not exist');
  if (!now) return unless(actions === 'Remove', 'was deleted');
  if (old.metadata.uid !== now.metadata.uid) return unless(false, 'was deleted and created again');

  const changed = changedPaths(contentOf(old), contentOf(now));
  // Add says that the stored manifest lacks it. An object that Helm has kept is in the cluster all the same.
  if (actions === 'Add' && old.metadata.annotations?.['helm.sh/resource-policy'] === 'keep') return [];
  if (actions !== 'Change' && actions !== 'nothing') return unless(false, 'is still the same object');
  const fields: string[] = changes.flatMap((change) => change.fields);
  if (actions === 'Change' && fields.length === 0) return ['the plan has Change, and names no field'];
  return [
    ...changed
      .filter((path) => !truncated && !fields.some((field) => isWithin(field, path)))
      .map((path) => `${path} changed, and is not in the plan`),
    ...fields
      .filter((field) => !changed.some((path) => isWithin(field, path)))
      .map((field) => `${field} is in the plan, and did not change`),
  ];
}

/** In a plan, `*` stands for a word that may come from a Secret. */
function isWithin(field: string, path: string): boolean {
  const [planned, changed] = [field, path].map((text) => text.match(/\w+|./g)!);
  const isPrefix = changed.every((part, index) => planned[index] === part || planned[index] === '*');
  return isPrefix && [undefined, '.', '['].includes(planned[changed.length]);
}

function compareLists(verb: string, planned: string[], real: string[]): string[] {
  return [
    ...real
      .filter((id) => !planned.includes(id))
      .map((id) => `the plan does not ${verb} ${id}, and the upgrade did`),
    ...planned
      .filter((id) => !real.includes(id))
      .map((id) => `the plan would ${verb} ${id}, and the upgrade did not`),
  ];
}

/** Without what the server writes by itself. */
function contentOf(item: Manifest): Json {
  const metadata = {
    ...item.metadata,
    resourceVersion: undefined,
    generation: undefined,
    managedFields: undefined,
  };
  return { ...item, metadata, status: undefined };
}

/** The deepest places at which the two differ. A list that changes its length is one place. */
function changedPaths(old: Json, now: Json, path = ''): string[] {
  if (isMap(old) && isMap(now)) {
    const step = (key: string) =>
      /^[\w-]+$/.test(key) ? `${path && '.'}${key}` : `[${JSON.stringify(key)}]`;
    return Object.keys({ ...old, ...now }).flatMap((key) =>
      changedPaths(old[key], now[key], path + step(key)),
    );
  }
  if (Array.isArray(old) && Array.isArray(now) && old.length === now.length) {
    return old.flatMap((item, index) => changedPaths(item, now[index], `${path}[${index}]`));
  }
  return isDeepStrictEqual(old, now) ? [] : [path];
}
