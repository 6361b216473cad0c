import { grant } from '../domain/rbac.js';
import { unknown, type Unknown } from '../domain/reads.js';
import { kindId, type Kind } from '../domain/refs.js';
import type { Resource } from './discovery.js';
import { ApiError, hasStatus } from './errors.js';

export interface Attempt extends Kind {
  readonly verb: 'read' | 'patch';
  readonly namespace?: string;
  readonly name?: string;
}

/** Says why a request failed. For a 403 that is the RBAC rule to add. */
export function explain(error: unknown, attempt: Attempt, resource: Resource | undefined): Unknown {
  const { verb, name } = attempt;
  const subject = `cannot ${verb} ${kindId(attempt)}${name === undefined ? '' : ` ${name}`}`;
  if (!(error instanceof ApiError)) return unknown('InternalError', `${subject}: unexpected error`);
  if (!hasStatus(error, 403) || resource === undefined)
    return unknown('ApiError', `${subject}: ${error.message}`);

  const namespace = resource.namespaced ? attempt.namespace : undefined;
  const rule = grant({ ...resource, namespace, name }, verb === 'read' ? undefined : verb);
  return unknown('Forbidden', `${subject}: forbidden; ${rule}`);
}
