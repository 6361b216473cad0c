import type { Cluster } from '../app/cluster.js';
import { arrayAt, field, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef, type Ref } from '../domain/refs.js';
import { signatureKey } from '../domain/signature.js';
import { formatTime } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import type { Api } from '../kube/api.js';
import type { Resource } from '../kube/discovery.js';
import { hasStatus } from '../kube/errors.js';
import { explain, type Attempt } from '../kube/explain.js';
import { parseObject } from '../kube/parse-object.js';
import { objectPath } from '../kube/resources.js';

/**
 * Sets and signs an annotation so that it survives Flux or, given null, removes it whoever has set it. Gives the object as it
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
  reason?: string,
): Promise<{ readonly before: KubeObject; readonly warning?: string }> {
  let verb: Attempt['verb'] = 'read';
  let resource: Resource | undefined;
  try {
    resource = await discovery.resolve(ref);
    if (resource === undefined) throw new UsageError(`the cluster does not serve ${ref.kind}s`);
    const path = objectPath(resource, ref);
    const whole = await api.json({ method: 'GET', path });
    const before = parseObject(resource, whole);
    const signature =
      value && JSON.stringify({ value, time: formatTime(Date.now()), user: await whoAmI(api), reason });
    const annotations = { [key]: value, [signatureKey(key)]: signature };
    const metadata = { name: ref.name, uid: before.metadata.uid, annotations };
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

/** A server that does not say must not keep anyone from pausing. */
async function whoAmI(api: Api): Promise<string | undefined> {
  const apiVersion = 'authentication.k8s.io/v1';
  const body = JSON.stringify({ apiVersion, kind: 'SelfSubjectReview' });
  const review = await api
    .json({ method: 'POST', path: `/apis/${apiVersion}/selfsubjectreviews`, body })
    .catch(() => undefined);
  return stringAt(review, 'status', 'userInfo', 'username');
}

function gitOpsWarning(object: unknown, key: string): string | undefined {
  const owner = arrayAt(object, 'metadata', 'managedFields')
    .filter((entry) => field(entry, 'fieldsV1', 'f:metadata', 'f:annotations', `f:${key}`) !== undefined)
    .map((entry) => stringAt(entry, 'manager'))
    .find((manager) => manager?.endsWith('-controller'));
  return owner && `Warning: ${owner} sets ${key} too, and will put its value back; change it in Git.`;
}
