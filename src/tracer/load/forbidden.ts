import { grant } from '../../domain/rbac.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Ports } from '../ports.js';
import { groupOf, parseApiRequest } from './api-request.js';

/** Notes the first read of a trace that is forbidden, so that its failure can give the rule to add. */
export class Refusals {
  #rule: string | undefined;

  noting(ports: Ports): Ports {
    const get: Ports['get'] = async (path, headers, signal) => {
      const reply = await ports.get(path, headers, signal);
      const request = reply.status === 403 ? parseApiRequest('GET', path) : undefined;
      if (request?.type === 'lookup') {
        const { apiVersion, resource: plural, namespace } = request;
        const user = headers['impersonate-user'];
        const rule = grant({ apiGroup: groupOf(apiVersion), plural, namespace });
        this.#rule ??= user === undefined ? rule : `${rule} to that account`;
      }
      return reply;
    };
    return { ...ports, get };
  }

  /** A failure that names a remedy already is left as it is. */
  explain(failure: TraceFailure): TraceFailure {
    const { reason, message } = failure;
    return reason !== 'Forbidden' || this.#rule === undefined || message.includes('; grant ')
      ? failure
      : new TraceFailure(reason, `${message}; ${this.#rule}`);
  }
}
