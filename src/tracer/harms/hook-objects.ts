/** Helm creates each hook anew. Whether it first deletes the object that is there depends on the hook's policy. */
import { runsToCompletion } from '../../domain/inventory.js';
import { arrayAt, field } from '../../domain/json.js';
import { contains } from '../../domain/paths.js';
import { describeRef, holdsKeys, kindId } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { asServed } from '../dry-run/compare-live.js';
import type { LiveObject } from '../dry-run/dry-run.js';
import { foreignFields, type ForeignField } from '../dry-run/managed-fields.js';
import { hasFailed } from '../dry-run/readiness.js';
import { isDeletedAt, isHook, type Hook } from '../render/manifest.js';
import { usedBy } from '../upgrade/references.js';
import { isWorkload } from '../upgrade/restarts.js';
import { applyMethodOf } from '../upgrade/settings.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { isDataKind } from './data-kinds.js';

/** The hooks whose live object the upgrade would delete. */
export function replacedHooks(upgrade: Upgrade): Upgrade['hooks'] {
  return existingHooks(upgrade).filter(
    ({ hook }) => isDeletedAt('before-hook-creation', hook) || isDeletedAt('hook-succeeded', hook),
  );
}

export function replacesHookObject(upgrade: Upgrade): Harm[] {
  return replacedHooks(upgrade).flatMap(({ ref, hook }): Harm[] => {
    // An object that holds data is held as `RecreateData`.
    const detail = runsToCompletion(ref) || isDataKind(ref) ? undefined : whyItMatters(hook, upgrade);
    return detail === undefined ? [] : [{ code: 'ReplaceHookObject', object: ref, detail }];
  });
}

/** A hook's object is left over, and is in the way of the new one. */
export function hookExists(upgrade: Upgrade): Harm[] {
  const isServerSide = applyMethodOf(upgrade.subject) === 'server-side';
  return existingHooks(upgrade).flatMap(({ ref, hook }) => {
    if (isDeletedAt('before-hook-creation', hook)) return [];
    // Only a server-side apply can create what exists already.
    const found = upgrade.live.objects.get(hook.id) ?? {};
    return isServerSide && canApplyOver(found, hook) ? [] : { code: 'HookExists', object: ref };
  });
}

function canApplyOver({ now, after, refusal }: LiveObject, hook: Hook): boolean {
  const wanted = asServed(hook);
  // Unlike the dry run, Helm does not force a hook's conflicts.
  const conflicts = foreignFields([now, wanted]).some(
    ({ values: [theirs, next] }) => next !== undefined && !contains(theirs, next),
  );
  if (refusal !== undefined || conflicts || hasFailed(hook.ref, now)) return false;
  // Nearly all of a Job's or a Pod's spec is immutable.
  return (
    after !== undefined || !runsToCompletion(hook.ref) || contains(field(now, 'spec'), field(wanted, 'spec'))
  );
}

function whyItMatters(hook: Hook, { trackedObjects, hooks, live }: Upgrade): string | undefined {
  const { now, pods = [] } = live.objects.get(hook.id) ?? {};
  if (holdsKeys(hook.ref)) {
    const isLost = ({ path, values: [theirs, next] }: ForeignField): boolean =>
      path[0] === 'data' && theirs !== next;
    if (foreignFields([now, asServed(hook)]).some(isLost)) return 'it has data of another writer';
    // Pods find it by its name, so it only matters that it comes back.
    if (!isDeletedAt('hook-succeeded', hook)) return undefined;
  }
  const others = hooks.map((each) => each.hook);
  const objects = trackedObjects
    .flatMap(({ stored, next }) => stored ?? next ?? [])
    .filter(({ ref }) => !runsToCompletion(ref));
  if (usedBy(objects, others)(hook.ref)) {
    const user = objects.find((object) => usedBy([object], others)(hook.ref));
    return `${user ? describeRef(user.ref) : 'the release'} uses it`;
  }
  const belongsToJob = (pod: unknown): boolean =>
    arrayAt(pod, 'metadata', 'ownerReferences').some((owner) => field(owner, 'kind') === 'Job');
  if (pods.some((pod) => !isHook(pod) && !belongsToJob(pod))) return 'running pods use it';
  if (hook.events.every((event) => event === 'test')) return undefined;
  if (!isBuiltIn(hook.ref)) return 'its operator may then delete what it has created for it';
  return isWorkload(hook.ref) || kindId(hook.ref) === 'Service' ? 'that interrupts its traffic' : undefined;
}

function existingHooks({ hooks, live }: Upgrade): Upgrade['hooks'] {
  return hooks.filter(({ hook }) => live.objects.get(hook.id)?.now !== undefined);
}
