import { isDeepStrictEqual } from 'node:util';
import type { DriftRule } from '../../domain/helm-settings.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { contains, valueAt, type Path } from '../../domain/paths.js';
import { matchesLabels, parseSelector } from '../../domain/selectors.js';
import { hasTwoWayPatch } from '../../flux/built-in-kinds.js';
import type { ManifestObject } from '../render/manifest.js';
import { asServed, unappliedPaths } from './compare-live.js';
import type { LiveObject } from './dry-run.js';
import { foreignFields } from './managed-fields.js';

/** How Helm writes an object: a server-side apply, a patch that it computes, or a replacement. */
export type ApplyMethod = 'server-side' | 'client-side' | 'replace';

export interface Overwrite {
  readonly manager: string;
  readonly path: Path;
  /** The stored manifest has the field too, so drift detection would see it. */
  readonly isDrift: boolean;
}

/** These put their fields back at once. */
const CONTROLLERS = ['clusterrole-aggregation-controller'];
const CONTROLLER_ANNOTATION =
  /^(deployment\.kubernetes\.io|deprecated\.daemonset\.|pv\.kubernetes\.io|volume\.)/;

/** The values of other writers that the upgrade would undo. */
export function overwritesOf(
  { now, after }: LiveObject,
  stored: ManifestObject | undefined,
  next: ManifestObject,
  method: ApplyMethod,
): Overwrite[] {
  const patchesChangesOnly = method === 'client-side' && hasTwoWayPatch(next.ref);
  const versions = [now, stored && asServed(stored), asServed(next), after];
  return foreignFields(versions).flatMap(({ manager, path, values: [live, old, wanted, result] }) => {
    if (live === undefined || path[0] === 'status' || CONTROLLERS.includes(manager)) return [];
    // A writer that agrees with the stored manifest, such as a restore from backup, has no value of its own there.
    if (old !== undefined && old !== null && contains(live, old)) return [];
    const undone =
      wanted === undefined || wanted === null
        ? method === 'replace' && !CONTROLLER_ANNOTATION.test(String(path[2]))
        : !contains(live, wanted) &&
          (after === undefined || !isDeepStrictEqual(live, result)) &&
          !(patchesChangesOnly && isDeepStrictEqual(old, wanted));
    return undone ? [{ manager, path, isDrift: old !== undefined }] : [];
  });
}

/** The manifest's fields that someone has removed from the live object, and that the upgrade would put back. */
export function removedFieldsOf(
  live: LiveObject,
  stored: ManifestObject,
  next: ManifestObject,
  method: ApplyMethod,
): Path[] {
  if (method === 'client-side' && hasTwoWayPatch(next.ref)) return [];
  return unappliedPaths(live).filter((path) => {
    const [now, old, wanted] = [live.now, asServed(stored), asServed(next)].map((object) =>
      valueAt(object, path),
    );
    const isShorter = (list: unknown): boolean =>
      Array.isArray(now) && Array.isArray(list) && now.length < list.length;
    // The API server leaves out a field that is empty.
    return [old, wanted].every((value) => !!value && (now === undefined || isShorter(value)));
  });
}

/** Whether Flux's drift detection, where it is enabled, ignores this field. An empty path is the whole object. */
export function isIgnoredDrift(object: ManifestObject, path: Path, rules: readonly DriftRule[]): boolean {
  const metadata = field(asServed(object), 'metadata');
  const optsOut = ['labels', 'annotations'].some(
    (key) => stringAt(metadata, key, 'helm.toolkit.fluxcd.io/driftDetection') === 'disabled',
  );
  const pointer = path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  const covers = (ignored: string): boolean =>
    `${pointer}/`.startsWith(`${ignored}/`) || (path.length > 0 && ignored.startsWith(`${pointer}/`));
  return (
    optsOut || rules.some(({ paths, target }) => paths.some(covers) && maySelect(target, object, metadata))
  );
}

/** A tenant's regular expression could stall the event loop, so one that is more than a name counts as a match. */
function maySelect(
  target: DriftRule['target'],
  { ref, resource }: ManifestObject,
  metadata: unknown,
): boolean {
  const named = (pattern: string | undefined, text = ''): boolean =>
    pattern === undefined || !/^[\w.:-]+$/.test(pattern) || pattern === text;
  const labelled = (selector = '', key: string): boolean => {
    const map = field(metadata, key);
    const entries = Object.entries(isRecord(map) ? map : {}).map(
      ([name, value]) => [name, String(value)] as const,
    );
    return matchesLabels(parseSelector(selector) ?? {}, Object.fromEntries(entries));
  };
  return (
    named(target.group, ref.apiGroup) &&
    named(target.version, resource?.apiVersion.split('/').at(-1)) &&
    named(target.kind, ref.kind) &&
    named(target.namespace, ref.namespace) &&
    named(target.name, ref.name) &&
    labelled(target.labelSelector, 'labels') &&
    labelled(target.annotationSelector, 'annotations')
  );
}
