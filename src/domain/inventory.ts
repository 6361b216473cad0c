import { arrayAt, stringAt } from './json.js';
import type { KubeObject } from './objects.js';
import { kindId, type Kind, type Ref } from './refs.js';

/** The objects of a HelmRelease, as helm-controller lists them from 1.5 on. */
export function inventoryOf(release: KubeObject): Ref[] {
  return arrayAt(release, 'status', 'inventory', 'entries').flatMap((entry) => {
    const [, namespace, name, apiGroup, kind] =
      /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(stringAt(entry, 'id') ?? '') ?? [];
    if (name === undefined || apiGroup === undefined || kind === undefined) return [];
    return {
      apiGroup,
      kind,
      namespace: namespace === '' ? undefined : namespace,
      name: name.replaceAll('__', ':'),
    };
  });
}

/** These end, and are cleaned up. One that is gone is not missing. */
export function runsToCompletion(kind: Kind): boolean {
  return ['Job.batch', 'Pod'].includes(kindId(kind));
}
