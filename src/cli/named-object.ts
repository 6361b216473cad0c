import { describeRef, kindId, kindOf, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import type { Api } from '../kube/api.js';
import { explain } from '../kube/explain.js';
import { findKinds } from '../kube/find-kinds.js';
import type { Override } from '../tracer/load/overrides.js';

/** The object that `--uses` or `--without` names. `within` is the namespace of `-n`. */
export async function resolveObject(
  api: Api,
  flag: string,
  typed: Ref,
  within: string | undefined,
): Promise<Override> {
  const refuse = (cause: string): UsageError => new UsageError(`--${flag}: ${cause}`);
  const kinds = await findKinds(api, typed).catch((error: unknown) => {
    throw refuse(explain(error, { ...kindOf(typed), verb: 'read' }, undefined).message);
  });
  const [resource, other] = kinds;
  if (resource === undefined) throw refuse(`the cluster serves no kind ${kindId(typed)}`);
  if (other) throw refuse(`${typed.kind} may be ${kinds.map(kindId).join(' or ')}; say which`);

  const { namespaced, plural } = resource;
  const ref = {
    ...kindOf(resource),
    namespace: namespaced ? (typed.namespace ?? within) : undefined,
    name: typed.name,
  };
  if (namespaced && ref.namespace === undefined)
    throw refuse(`a ${ref.kind} has a namespace; write ${describeRef({ ...ref, namespace: 'NAMESPACE' })}`);
  if (!namespaced && typed.namespace !== undefined)
    throw refuse(`a ${ref.kind} has no namespace; write ${describeRef(ref)}`);
  return { ref, plural };
}
