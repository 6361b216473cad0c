import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../../domain/distinct.js';
import { groupBy } from '../../domain/group-by.js';
import { arrayAt, isRecord, parseJson, stringAt } from '../../domain/json.js';
import type { Listing, Reader } from '../../domain/reads.js';
import { describeRef, refId, type Kind, type Ref } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget, LIMITS } from '../../domain/trace/limits.js';
import { queryId, type Query } from '../../domain/trace/query.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { Ports, Reply } from '../ports.js';
import { groupOf, parseApiRequest } from './api-request.js';
import { appliedOver } from './applied.js';
import { ruleToGrant } from './forbidden.js';

const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'NotFound', code: 404 };

export interface Override {
  readonly ref: Ref;
  /** The resource of its kind. */
  readonly plural: string;
  /** What is applied to the object. Without it, the object is deleted. */
  readonly manifest?: unknown;
}

/** The objects that requests treat as deleted or applied. One index serves all requests of a command. */
export class ClusterOverrides {
  readonly #byQuery: ReadonlyMap<string, readonly { readonly override: Override }[]>;
  readonly #kinds: ReadonlyMap<string, Kind>;

  /** Of two overrides for one object, the later wins. */
  constructor(overrides: readonly Override[]) {
    const entries = distinct(overrides, ({ ref }) => refId(ref)).flatMap((override) => {
      const { ref } = override;
      const queries = [ref, { ...ref, name: undefined }, { ...ref, name: undefined, namespace: undefined }];
      return [...new Set(queries.map(queryId))].map((id) => ({ id, override }));
    });
    this.#byQuery = groupBy(entries, ({ id }) => id);
    this.#kinds = new Map(overrides.map(({ ref, plural }) => [`${ref.apiGroup}/${plural}`, ref]));
  }

  /** The overrides of the objects that a lookup asks for. */
  matching(query: Query): Override[] {
    return (this.#byQuery.get(queryId(query)) ?? []).map(({ override }) => override);
  }

  isDeleted(ref: Ref): boolean {
    return this.matching(ref).some(({ manifest }) => manifest === undefined);
  }

  /** What a request for this path asks for, if it is of an overridden kind. */
  queryAt(path: string): Query | undefined {
    const request = parseApiRequest('GET', path);
    if (request?.type !== 'lookup') return undefined;
    const kind = this.#kinds.get(`${groupOf(request.apiVersion)}/${request.resource}`);
    return kind && { ...kind, namespace: request.namespace, name: request.name };
  }
}

/**
 * The cluster as a request supposes it to be. Only lookups and the dry run see an applied object: a file must not be
 * able to replace a release's storage or its kubeconfig.
 */
export function withOverrides(ports: Ports, overrides?: ClusterOverrides): Ports {
  if (overrides === undefined) return ports;
  const without = <T>(listing: Listing<T>, refOf: (item: T) => Ref): Listing<T> =>
    listing.state === 'present'
      ? { ...listing, items: listing.items.filter((item) => !overrides.isDeleted(refOf(item))) }
      : listing;
  const hiding = (reader: Reader): Reader => ({
    get: (ref, detail) => (overrides.isDeleted(ref) ? { state: 'absent', ref } : reader.get(ref, detail)),
    list: (selection, detail) => without(reader.list(selection, detail), (item) => refIn(selection, item)),
    members: (selection) => without(reader.members(selection), (ref) => ref),
  });

  return {
    ...ports,
    read: (view) => ports.read((reader) => view(hiding(reader))),
    get: async (path, headers, signal) => {
      // The API server is always asked, so that a lookup that is forbidden stays forbidden.
      const reply = await ports.get(path, headers, signal);
      const query = overrides.queryAt(path);
      const matching = query ? overrides.matching(query) : [];
      if (!query || matching.length === 0 || ![200, 404].includes(reply.status)) return reply;
      const body = await bodyOf(reply);
      const found = query.name === undefined ? arrayAt(body, 'items') : body === undefined ? [] : [body];
      const items = overridden(query, found, matching);
      if (query.name === undefined) return replyOf(reply.status, { ...(isRecord(body) && body), items });
      return items[0] === undefined ? replyOf(404, NOT_FOUND) : replyOf(200, items[0]);
    },
    // The API server would judge it as an update of what is there, and refuse what only a new object may have.
    dryRunApply: (path, body, headers, signal) => {
      const query = overrides.queryAt(path);
      return query && overrides.isDeleted({ ...query, name: query.name ?? '' })
        ? Promise.resolve(replyOf(201, parseJson(body)))
        : ports.dryRunApply(path, body, headers, signal);
    },
  };
}

/** An object as the cluster has it, and as it would be once its manifest is applied. `ports` has no overrides. */
export async function readApplied(
  { ref, plural, manifest }: Override,
  ports: Ports,
  signal: AbortSignal,
): Promise<{ readonly before: unknown; readonly after: unknown }> {
  // No object equals null, so a deletion counts as a change without a read.
  if (manifest === undefined) return { before: null, after: undefined };
  const group = `/${ref.apiGroup === '' ? 'api' : 'apis'}/${stringAt(manifest, 'apiVersion') ?? ''}`;
  const within = ref.namespace === undefined ? '' : `/namespaces/${ref.namespace}`;
  const path = `${group}${within}/${plural}/${encodeURIComponent(ref.name)}`;
  const cannot = `cannot read ${describeRef(ref)}`;
  const reply = await ports.get(path, {}, signal).catch(() => {
    throw new TraceFailure('ApiError', `${cannot}: the connection to the API server failed`);
  });
  const before = await bodyOf(reply);
  if (reply.status === 403) throw new TraceFailure('Forbidden', `${cannot}: forbidden${ruleToGrant(path)}`);
  if (reply.status !== 200 && reply.status !== 404)
    throw new TraceFailure('ApiError', `${cannot}: the API server answered ${reply.status}`);
  return { before, after: appliedOver(before, manifest, ref) };
}

/** In the order in which the API server lists objects. */
function overridden(kind: Kind, found: readonly unknown[], overrides: readonly Override[]): unknown[] {
  const items = new Map(found.map((item) => [refId(refIn(kind, item)), item]));
  for (const { ref, manifest } of overrides) {
    const before = items.get(refId(ref));
    const after = manifest && appliedOver(before, manifest, ref);
    // Only its version tells a baseline that a Secret has changed.
    const isWritten = isRecord(after) && !isDeepStrictEqual(before, after);
    items.set(
      refId(ref),
      isWritten
        ? { ...after, metadata: { ...(isRecord(after.metadata) && after.metadata), resourceVersion: '0' } }
        : after,
    );
  }
  return distinct([...items], ([id]) => id).flatMap(([, item]) => item ?? []);
}

function refIn({ apiGroup, kind }: Kind, object: unknown): Ref {
  const [namespace, name = ''] = ['namespace', 'name'].map((key) => stringAt(object, 'metadata', key));
  return { apiGroup, kind, namespace, name };
}

/** Resolves to undefined unless the request succeeded. */
async function bodyOf({ status, body }: Reply): Promise<unknown> {
  const text = await buffer(byteBudget('what the chart looks up', LIMITS.answerBytes)(body));
  if (status !== 200) return undefined;
  const parsed = parseJson(text.toString());
  if (parsed === undefined) throw new TraceFailure('ApiError', 'the API server sent a garbled answer');
  return parsed;
}

function replyOf(status: number, body: unknown): Reply {
  const headers = { 'content-type': 'application/json' };
  return { status, headers, body: Readable.from([Buffer.from(toJson(body))]) };
}
