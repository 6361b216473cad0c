import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { arrayAt, isRecord, parseJson, stringAt } from '../../domain/json.js';
import type { Listing, Reader } from '../../domain/reads.js';
import { sameKind, type Kind, type Ref } from '../../domain/refs.js';
import { byteBudget, LIMITS } from '../../domain/trace/limits.js';
import type { Ports, Reply } from '../ports.js';
import { groupOf, parseApiRequest } from './api-request.js';

const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'NotFound', code: 404 };

/** An object that a request takes for deleted. `plural` is the resource of its kind. */
export interface Override {
  readonly ref: Ref;
  readonly plural: string;
}

/** The cluster as a request supposes it to be. */
export function withOverrides(ports: Ports, overrides: readonly Override[] = []): Ports {
  return overrides.reduce(without, ports);
}

function without(ports: Ports, { ref: gone, plural }: Override): Ports {
  const isGone = ({ namespace, name }: { readonly namespace?: string; readonly name?: string }): boolean =>
    name === gone.name && (gone.namespace === undefined || namespace === gone.namespace);
  const asksFor = (path: string): 'it' | 'list' | undefined => {
    const request = parseApiRequest('GET', path);
    if (request?.type !== 'lookup' || request.resource !== plural) return undefined;
    if (groupOf(request.apiVersion) !== gone.apiGroup) return undefined;
    return request.name === undefined ? 'list' : isGone(request) ? 'it' : undefined;
  };
  const less = <T>(kind: Kind, listing: Listing<T>, has: (item: T) => boolean): Listing<T> =>
    listing.state === 'present' && sameKind(kind, gone)
      ? { ...listing, items: listing.items.filter((item) => !has(item)) }
      : listing;
  const hiding = (reader: Reader): Reader => ({
    get: (ref, detail) =>
      sameKind(ref, gone) && isGone(ref) ? { state: 'absent', ref: gone } : reader.get(ref, detail),
    list: (selection, detail) =>
      less(selection, reader.list(selection, detail), ({ metadata }) => isGone(metadata)),
    members: (selection) => less(selection, reader.members(selection), isGone),
  });

  return {
    ...ports,
    read: (view) => ports.read((reader) => view(hiding(reader))),
    get: async (path, headers, signal) => {
      // Asked all the same, as a lookup that is forbidden stays so.
      const reply = await ports.get(path, headers, signal);
      const asked = asksFor(path);
      if (asked === undefined || reply.status !== 200) return reply;
      const whole = await buffer(byteBudget('what the chart looks up', LIMITS.answerBytes)(reply.body));
      if (asked === 'it') return replyOf(404, JSON.stringify(NOT_FOUND));
      const list = parseJson(whole.toString());
      const items = arrayAt(list, 'items').filter((item) => {
        const [namespace, name] = ['namespace', 'name'].map((key) => stringAt(item, 'metadata', key));
        return !isGone({ namespace, name });
      });
      return replyOf(200, isRecord(list) ? JSON.stringify({ ...list, items }) : '');
    },
    // The API server would judge it as an update of what is there, and refuse what only a new object may have.
    dryRunApply: (path, body, headers, signal) =>
      asksFor(path) === 'it'
        ? Promise.resolve(replyOf(201, body))
        : ports.dryRunApply(path, body, headers, signal),
  };
}

function replyOf(status: number, json: string): Reply {
  return {
    status,
    headers: { 'content-type': 'application/json' },
    body: Readable.from([Buffer.from(json)]),
  };
}
