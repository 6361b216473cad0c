import type { Cluster } from '../app/cluster.js';
import { arrayAt, field, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import type { Resource } from '../kube/discovery.js';
import { hasStatus } from '../kube/errors.js';
import { explain, type Attempt } from '../kube/explain.js';
import { parseObject } from '../kube/parse-object.js';
import { objectPath } from '../kube/resources.js';

/**
 * Sets an annotation so that it survives Flux or, given null, removes it whoever has set it. Gives the object as it
 * was, and a warning if the annotation is also in Git.
 *
 * kustomize-controller removes what kubectl has set, and leaves other field managers alone. Unlike a patch, an apply
 * makes us an owner even if kubectl has set the same value. Each annotation has its own manager, or applying one would
 * remove the other. The uid keeps the apply from creating the object.
 */
export async function changeAnnotation(
  { api, discovery }: Cluster,
  ref: Ref,
  key: string,
  value: string | null,
): Promise<{ readonly before: KubeObject; readonly warning?: string }> {
  let verb: Attempt['verb'] = 'read';
  let resource: Resource | undefined;
  try {
    resource = await discovery.resolve(ref);
    if (resource === undefined) throw new UsageError(`the cluster does not serve ${ref.kind}s`);
    const path = objectPath(resource, ref);
    const whole = await api.json({ method: 'GET', path });
    const before = parseObject(resource, whole);
    const metadata = { name: ref.name, uid: before.metadata.uid, annotations: { [key]: value } };
    verb = 'patch';
    await api.json({
      method: 'PATCH',
      path: `${path}?fieldManager=${key.replace('.dev/', '-')}${value === null ? '' : '&force=true'}`,
      headers: { 'content-type': `application/${value === null ? 'merge-patch+json' : 'apply-patch+yaml'}` },
      body: JSON.stringify({ apiVersion: before.apiVersion, kind: before.kind, metadata }),
    });
    return { before, warning: gitOpsWarning(whole, key) };
  } catch (error) {
    if (error instanceof UsageError) throw error;
    if (hasStatus(error, 404)) throw new UsageError(`there is no ${describeRef(ref)}`);
    throw new UsageError(explain(error, { ...ref, verb }, resource).message);
  }
}

function gitOpsWarning(object: unknown, key: string): string | undefined {
  const owner = arrayAt(object, 'metadata', 'managedFields')
    .filter((entry) => field(entry, 'fieldsV1', 'f:metadata', 'f:annotations', `f:${key}`) !== undefined)
    .map((entry) => stringAt(entry, 'manager'))
    .find((manager) => manager?.endsWith('-controller'));
  return owner && `Warning: ${owner} sets ${key} too, and will put its value back; change it in Git.`;
}
