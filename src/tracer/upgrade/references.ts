/** Which objects of a release refer to which, by the way that Kubernetes names such fields. */
import { isRecord, stringAt } from '../../domain/json.js';
import type { Ref } from '../../domain/refs.js';
import { bodyOf, type Manifest, type ManifestObject } from '../render/manifest.js';

/** As in `secretName`, `configMapKeyRef` and `imagePullSecrets`. */
const SUFFIX = /(Name|KeyRef|Ref)?s?$/;

/** Tells whether one of `users` refers to an object, directly or through `others`. An account uses its bindings. */
export function usedBy(users: Manifest, others: Manifest): (ref: Ref) => boolean {
  const references = users.flatMap(referencesOf);
  const isUsed = (ref: Ref): boolean => references.some((reference) => pointsAt(reference, ref));
  const bindsUsedAccount = (object: ManifestObject): boolean =>
    object.ref.kind.endsWith('RoleBinding') &&
    referencesOf(object).some((subject) => subject.kind === 'ServiceAccount' && isUsed(subject));
  // Twice is enough to get from a pod to its account's Secrets, and to the roles that the account is bound to.
  for (let step = 0; step < 2; step++) {
    const reached = others.filter((object) => isUsed(object.ref) || bindsUsedAccount(object));
    references.push(...reached.flatMap((object) => [object.ref, ...referencesOf(object)]));
  }
  return isUsed;
}

/** A reference's `kind` may be a field's name that only ends in the kind, such as `existingSecret`. */
function pointsAt({ kind, namespace, name }: Ref, ref: Ref): boolean {
  const word = ref.kind === 'PersistentVolumeClaim' ? 'claim' : ref.kind.toLowerCase();
  const isNear = namespace === undefined || ref.namespace === undefined || namespace === ref.namespace;
  return name === ref.name && isNear && kind.toLowerCase().endsWith(word);
}

function referencesOf(object: ManifestObject): Ref[] {
  const within = (value: unknown, parentKey: string): Ref[] => {
    if (Array.isArray(value)) return value.flatMap((item) => within(item, parentKey));
    if (!isRecord(value)) return [];
    const namespace = stringAt(value, 'namespace') ?? object.ref.namespace;
    return Object.entries(value).flatMap(([key, name]) => {
      if (typeof name !== 'string') return key === 'metadata' ? [] : within(name, key);
      const kind = key === 'name' ? (stringAt(value, 'kind') ?? parentKey) : key;
      return { apiGroup: '', kind: /^[A-Z]/.test(kind) ? kind : kind.replace(SUFFIX, ''), namespace, name };
    });
  };
  return within(bodyOf(object), '');
}
