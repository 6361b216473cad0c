export interface Right {
  readonly apiGroup: string;
  readonly plural: string;
  /** Unset for the whole cluster. */
  readonly namespace?: string;
  readonly name?: string;
}

/** The RBAC rule that a refused request needs, and where. What is read is also watched. */
export function grant({ apiGroup, plural, namespace, name }: Right, verbs = 'get, list, watch'): string {
  const names = name === undefined ? '' : `, resourceNames: [${JSON.stringify(name)}]`;
  const rule = `{apiGroups: ["${apiGroup}"], resources: [${plural}]${names}, verbs: [${verbs}]}`;
  return `grant ${rule} ${namespace === undefined ? 'cluster-wide' : `in namespace ${namespace}`}`;
}
