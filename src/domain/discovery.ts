/** Reads the API server's discovery documents. */
import { arrayAt, field, stringAt, stringsAt } from './json.js';

export interface ServedKind {
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly shortNames: readonly string[];
  readonly verbs: readonly string[];
}

export interface ServedGroup {
  readonly name: string;
  /** The preferred one comes first. Only aggregated discovery gives `kinds`. */
  readonly versions: readonly { readonly version: string; readonly kinds: readonly string[] }[];
}

/** That leaves out subresources. A plural goes into paths and messages. */
const PLURAL = /^[\w.-]{1,63}$/;

export function groupVersionPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** From the answer for one version of a group. */
export function parseKinds(list: unknown): ServedKind[] {
  return arrayAt(list, 'resources').flatMap((entry) => {
    const [plural = '', kind] = [stringAt(entry, 'name'), stringAt(entry, 'kind')];
    if (kind === undefined || !PLURAL.test(plural)) return [];
    const [shortNames, verbs] = [stringsAt(entry, 'shortNames'), stringsAt(entry, 'verbs')];
    return { kind, plural, namespaced: field(entry, 'namespaced') === true, shortNames, verbs };
  });
}

/** From the answer for `/apis`, aggregated or not. */
export function parseGroups(list: unknown): ServedGroup[] {
  return arrayAt(list, groupsKeyOf(list)).map((group) => ({
    name: groupNameOf(group),
    versions: arrayAt(group, 'versions').map((each) => ({
      version: stringAt(each, 'version') ?? '',
      kinds: arrayAt(each, 'resources').map((resource) => stringAt(resource, 'responseKind', 'kind') ?? ''),
    })),
  }));
}

/** The same answer, as if these groups were not served. */
export function omitGroups(list: object, groups: ReadonlySet<string>): object {
  const key = groupsKeyOf(list);
  return { ...list, [key]: arrayAt(list, key).filter((group) => !groups.has(groupNameOf(group))) };
}

function groupsKeyOf(list: unknown): string {
  return field(list, 'items') === undefined ? 'groups' : 'items';
}

function groupNameOf(group: unknown): string {
  return stringAt(field(group, 'metadata') ?? group, 'name') ?? '';
}
