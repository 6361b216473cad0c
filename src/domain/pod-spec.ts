import { arrayAt, stringAt } from './json.js';
import type { Ref } from './refs.js';

/** Whether a pod mounts this Secret or ConfigMap of its namespace, or takes environment variables from it. */
export function usesObject(podSpec: unknown, { apiGroup, kind, name }: Ref): boolean {
  if (apiGroup !== '' || (kind !== 'Secret' && kind !== 'ConfigMap')) return false;
  const key = kind === 'Secret' ? 'secret' : 'configMap';
  const volumes = arrayAt(podSpec, 'volumes').flatMap((each) => [
    each,
    ...arrayAt(each, 'projected', 'sources'),
  ]);
  const containers = ['initContainers', 'containers'].flatMap((list) => arrayAt(podSpec, list));
  return [
    ...volumes.map((volume) => stringAt(volume, key, 'secretName') ?? stringAt(volume, key, 'name')),
    ...containers.flatMap((container) => [
      ...arrayAt(container, 'envFrom').map((source) => stringAt(source, `${key}Ref`, 'name')),
      ...arrayAt(container, 'env').map((variable) => stringAt(variable, 'valueFrom', `${key}KeyRef`, 'name')),
    ]),
  ].includes(name);
}
