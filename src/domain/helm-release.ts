import { arrayAt, field, numberAt, stringAt } from './json.js';
import type { KubeObject } from './objects.js';

/** The newest entry of a HelmRelease's history. */
export function newestRevision(release: KubeObject): unknown {
  const version = (entry: unknown): number => numberAt(entry, 'version') ?? 0;
  return arrayAt(release, 'status', 'history').toSorted((a, b) => version(b) - version(a))[0];
}

/** Only ever a condition's reason: its message can quote Helm values. */
export function reasonOf(release: KubeObject, type: string, status?: 'True' | 'False'): string | undefined {
  const condition = arrayAt(release, 'status', 'conditions').find((entry) => field(entry, 'type') === type);
  if (condition === undefined || (status !== undefined && field(condition, 'status') !== status))
    return undefined;
  return stringAt(condition, 'reason')?.match(/^\w{1,64}$/)?.[0] ?? 'no reason given';
}
