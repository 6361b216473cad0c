/** Checks what a `from` gave. Tenants control the values behind it, so a complaint never quotes them. */
import { isRecord } from '../../domain/json.js';
import { isValidKind, isValidName, isValidNamespace, type Ref } from '../../domain/refs.js';

const FIELDS = ['apiGroup', 'kind', 'namespace', 'name'];

/** Returns the ref, or what is wrong with it. A null or empty field is unset, as in Kubernetes' own references. */
export function computedRef(item: unknown, defaultNamespace: string | undefined): Ref | string {
  if (!isRecord(item)) return 'is not a map';
  // Ignoring an `apiVersion` or a mistyped `namespace` would look for the wrong object.
  if (Object.keys(item).some((key) => !FIELDS.includes(key)))
    return `has a field other than ${FIELDS.join(', ')}`;
  const [apiGroup, kind, namespace, name] = FIELDS.map((key) => item[key] ?? '');
  if (typeof apiGroup !== 'string' || typeof kind !== 'string' || !isValidKind({ apiGroup, kind })) {
    return 'has no valid apiGroup and kind';
  }
  if (typeof namespace !== 'string' || !(namespace === '' || isValidNamespace(namespace))) {
    return 'has an invalid namespace';
  }
  if (typeof name !== 'string' || !isValidName(name)) return 'has no valid name';
  return { apiGroup, kind, namespace: namespace === '' ? defaultNamespace : namespace, name };
}
