import { grant } from '../../domain/rbac.js';
import { groupOf, parseApiRequest } from './api-request.js';

/** The end of a message about a forbidden GET: the RBAC rule to add. `user` is the impersonated account. */
export function ruleToGrant(path: string, user?: string): string {
  const request = parseApiRequest('GET', path);
  if (request?.type !== 'lookup') return '';
  const { apiVersion, resource: plural, namespace } = request;
  const rule = grant({ apiGroup: groupOf(apiVersion), plural, namespace });
  return user === undefined ? `; ${rule}` : `; ${rule} to that account`;
}
