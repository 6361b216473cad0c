/** Which objects of a release refer to which, by the way that Kubernetes names such fields. */
import { arrayAt, field, isRecord, stringAt, stringsAt } from '../../domain/json.js';
import type { Ref } from '../../domain/refs.js';
import { matchesLabels, type LabelSelector } from '../../domain/selectors.js';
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

/** Tells whether an object can affect these: it is one of them, they use it, or it selects their pods. */
export function affects(targets: Manifest, others: Manifest): (object: ManifestObject) => boolean {
  const isUsed = usedBy(targets, others);
  return (object) =>
    isUsed(object.ref) || targets.some((target) => target.id === object.id || selectsPodsOf(target, object));
}

/** These only watch the pods that they select. */
const ONLOOKERS = /^PodDisruptionBudget$|(Monitor|Scrape)$/;

function selectsPodsOf(workload: ManifestObject, object: ManifestObject): boolean {
  const labels = labelsIn(field(bodyOf(workload), 'spec', 'template', 'metadata', 'labels'));
  const { kind, namespace = workload.ref.namespace } = object.ref;
  if (labels === undefined || namespace !== workload.ref.namespace || ONLOOKERS.test(kind)) return false;
  const within = (value: unknown): boolean =>
    typeof value === 'object' &&
    Object.entries(value ?? {}).some(([key, inner]: [string, unknown]) => {
      if (!/^(pod|endpoint|workload)Selector$|^selector$/.test(key)) return within(inner);
      // An empty selector of a policy means every pod, and that of a Service none.
      const isEmpty = Object.keys(isRecord(inner) ? inner : {}).length === 0;
      return isRecord(inner) && !(isEmpty && key === 'selector') && matchesLabels(selectorIn(inner), labels);
    });
  return within(field(bodyOf(object), 'spec'));
}

function selectorIn(value: unknown): LabelSelector {
  return {
    matchLabels: labelsIn(field(value, 'matchLabels') ?? field(value, 'labels') ?? value),
    matchExpressions: arrayAt(value, 'matchExpressions').map((each) => ({
      key: stringAt(each, 'key') ?? '',
      operator:
        (['In', 'NotIn', 'Exists'] as const).find((one) => one === field(each, 'operator')) ?? 'DoesNotExist',
      values: stringsAt(each, 'values'),
    })),
  };
}

function labelsIn(value: unknown): Record<string, string> | undefined {
  if (!isRecord(value)) return undefined;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, text]) => (typeof text === 'string' ? [[key, text]] : [])),
  );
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
