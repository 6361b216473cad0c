import { buffer } from 'node:stream/consumers';
import { groupVersionPath, omitGroups, parseKinds, type ServedKind } from '../../domain/discovery.js';
import { describeQuery, queryId, type Query } from '../../domain/trace/query.js';
import { arrayAt, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { isValidName, isValidNamespace, kindId } from '../../domain/refs.js';
import { groupOf, parseApiRequest, type ApiRequest } from '../load/api-request.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget } from '../../domain/trace/limits.js';
import { ruleToGrant } from '../load/forbidden.js';
import type { Ports } from '../ports.js';
import type { Workspace } from '../workspace.js';

export interface Answer {
  readonly status: number;
  readonly contentType: string;
  readonly body: Buffer;
}

/** A lookup and what it found. */
export interface Lookup {
  readonly query: Query;
  readonly objects: readonly unknown[];
}

/** Made-up answers for the render of an experiment. */
export interface Overrides {
  /** By `refId`, the objects to show in place of the real ones, or undefined to hide one. */
  readonly objects?: ReadonlyMap<string, unknown>;
  /** A lookup by name still finds the real objects. */
  readonly onlyInLists?: boolean;
  readonly findsNothing?: boolean;
  readonly hiddenGroups?: readonly string[];
  /** The minor version is one lower, and every later number one higher. */
  readonly olderKubernetes?: boolean;
}

const JSON_TYPE = 'application/json';
const NOT_FOUND = jsonAnswer(404, {
  kind: 'Status',
  apiVersion: 'v1',
  status: 'Failure',
  reason: 'NotFound',
  code: 404,
});

/** The API server's answers to one trace. Each is fetched once, so that every render sees the same cluster. */
export class Answers {
  readonly #frozen = new Map<string, Promise<Answer>>();
  readonly #resources = new Map<string, readonly ServedKind[]>();
  readonly #lookups = new Map<string, Lookup>();
  readonly #ports: Ports;
  readonly #user: string | undefined;
  readonly #space: Workspace;
  readonly #budget: ReturnType<typeof byteBudget>;
  readonly #groups = new Set<string>();
  #missedApi = false;

  /** `user` is the service account to impersonate. */
  constructor(ports: Ports, user: string | undefined, space: Workspace) {
    this.#ports = ports;
    this.#user = user;
    this.#space = space;
    this.#budget = byteBudget('what the chart looks up', space.limits.answerBytes);
  }

  get lookups(): Lookup[] {
    return [...this.#lookups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, lookup]) => lookup);
  }

  /** If an API was asked for that is not served, the groups that it may be in. */
  get missedGroups(): ReadonlySet<string> {
    return this.#missedApi ? this.#groups : new Set();
  }

  async answer(request: ApiRequest, accept = JSON_TYPE, overrides?: Overrides): Promise<Answer> {
    if (request.type === 'discovery') {
      const answer = await this.#fetch(request.path, accept, 'discover the APIs');
      if (overrides?.olderKubernetes && request.path === '/version') return olderVersion(answer);
      if (overrides) return withoutGroups(request.path, answer, new Set(overrides.hiddenGroups));
      const [, group] = /^\/apis\/([^/]+)\/[^/]+$/.exec(request.path) ?? [];
      if (group !== undefined) this.#groups.add(group);
      // For a kind that is not served, helm asks for `/api/NAME`, or for `/api` if it wants a list.
      if (answer.status !== 200 || (request.path === '/api' && !accept.includes('apidiscovery'))) {
        this.#missedApi = true;
      }
      return answer;
    }
    const { apiVersion, namespace, name } = request;
    const resource = (await this.#served(apiVersion)).find(({ plural }) => plural === request.resource);
    // No object can answer these. That also covers a Namespace's subresources, which read like lists.
    if (
      resource === undefined ||
      (namespace === undefined ? resource.namespaced && name !== undefined : !isValidNamespace(namespace)) ||
      (name !== undefined && !isValidName(name))
    ) {
      return NOT_FOUND;
    }
    const query = { apiGroup: groupOf(apiVersion), kind: resource.kind, namespace, name };
    if (overrides?.findsNothing) return name === undefined ? listAnswer(apiVersion, query, []) : NOT_FOUND;
    const answer = await this.#fetch(request.path, JSON_TYPE, `look up ${describeQuery(query)}`);
    const found = this.#lookups.get(queryId(query)) ?? { query, objects: objectsOf(query, answer) };
    if (overrides === undefined) {
      this.#lookups.set(queryId(query), found);
      return answer;
    }
    const objects = overridden(found, overrides);
    if (objects === found.objects) return answer;
    if (name === undefined) return listAnswer(apiVersion, query, objects);
    return objects.length === 0
      ? NOT_FOUND
      : jsonAnswer(200, { apiVersion, kind: query.kind, ...(isRecord(objects[0]) && objects[0]) });
  }

  /** Resolves to undefined if the kind is not served at this very version. */
  async resource(apiVersion: string, kind: string): Promise<ServedKind | undefined> {
    const resource = (await this.#served(apiVersion)).find((served) => served.kind === kind);
    if (resource === undefined) this.#missedApi = true;
    return resource;
  }

  async #served(apiVersion: string): Promise<readonly ServedKind[]> {
    const known = this.#resources.get(apiVersion);
    if (known) return known;
    const request = parseApiRequest('GET', groupVersionPath(apiVersion));
    if (request?.type !== 'discovery') return [];
    const { body } = await this.answer(request);
    const resources = parseKinds(parseJson(body.toString()));
    this.#resources.set(apiVersion, resources);
    return resources;
  }

  #fetch(path: string, accept: string, purpose: string): Promise<Answer> {
    const key = `${path} ${accept}`;
    const answer = this.#frozen.get(key) ?? this.#ask(path, accept, purpose);
    this.#frozen.set(key, answer);
    return answer;
  }

  async #ask(path: string, accept: string, purpose: string): Promise<Answer> {
    const user = this.#user;
    const { signal, limits } = this.#space;
    const cannot = `cannot ${purpose}${user === undefined ? '' : ` as ${user}`}`;
    let answer: Answer;
    try {
      const sent = { accept, ...(user !== undefined && { 'impersonate-user': user }) };
      const { status, headers, body } = await this.#ports.get(path, sent, signal);
      const stalled = setTimeout(() => body.destroy(), limits.seconds * 1000);
      const whole = await buffer(this.#budget(body)).finally(() => clearTimeout(stalled));
      answer = { status, contentType: headers['content-type'] ?? JSON_TYPE, body: whole };
    } catch (error) {
      if (error instanceof TraceFailure) throw error;
      throw new TraceFailure('ApiError', `${cannot}: the connection to the API server failed`);
    }
    if (answer.status === 200 || answer.status === 404) return answer;
    if (answer.status !== 403) {
      throw new TraceFailure('ApiError', `${cannot}: the API server answered ${answer.status}`);
    }
    const refusal = stringAt(parseJson(answer.body.toString()), 'message') ?? '';
    const hint = refusal.includes('cannot impersonate')
      ? '; grant impersonate on that service account'
      : ruleToGrant(path, user);
    throw new TraceFailure('Forbidden', `${cannot}: forbidden${hint}`);
  }
}

function objectsOf(query: Query, { status, body }: Answer): readonly unknown[] {
  if (status === 404) return [];
  const parsed = parseJson(body.toString());
  if (parsed === undefined) throw new TraceFailure('ApiError', 'the API server sent a garbled answer');
  return query.name === undefined ? arrayAt(parsed, 'items') : [parsed];
}

/** What a lookup finds on made-up answers. */
export function overridden({ query, objects }: Lookup, overrides: Overrides): readonly unknown[] {
  if (overrides.findsNothing) return [];
  if (overrides.onlyInLists && query.name !== undefined) return objects;
  const within = query.namespace === undefined ? `${kindId(query)}/` : queryId(query);
  const replacements = [...(overrides.objects ?? [])].filter(([id]) =>
    query.name === undefined ? id.startsWith(within) : id === queryId(query),
  );
  if (replacements.length === 0) return objects;
  const items = new Map(
    objects.map((item) => {
      const [namespace, name] = ['namespace', 'name'].map((key) => stringAt(item, 'metadata', key));
      return [queryId(query.name === undefined ? { ...query, namespace, name } : query), item];
    }),
  );
  for (const [id, object] of replacements) items.set(id, object);
  // The API server lists in the order of its keys.
  const sorted = [...items].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, item]) => item);
  return sorted.filter((item) => item !== undefined);
}

/** An answer of discovery, as if these API groups were not served. */
function withoutGroups(path: string, answer: Answer, groups: ReadonlySet<string>): Answer {
  if (groups.has(/^\/apis\/([^/]+)/.exec(path)?.[1] ?? '/')) return NOT_FOUND;
  const list = path === '/apis' && groups.size > 0 ? parseJson(answer.body.toString()) : undefined;
  return isRecord(list) ? { ...answer, body: Buffer.from(JSON.stringify(omitGroups(list, groups))) } : answer;
}

function olderVersion({ body }: Answer): Answer {
  const version = parseJson(body.toString());
  let position = 0;
  const gitVersion = stringAt(version, 'gitVersion')?.replace(/\d+/g, (part) =>
    String(Number(part) + ([0, -1][position++] ?? 1)),
  );
  const minor = stringAt(version, 'minor')?.replace(/\d+/, (part) => String(Number(part) - 1));
  return jsonAnswer(200, { ...(isRecord(version) && version), gitVersion, minor });
}

function listAnswer(apiVersion: string, { kind }: Query, items: readonly unknown[]): Answer {
  const typed = items.map((item) => ({ apiVersion, kind, ...(isRecord(item) && item) }));
  return jsonAnswer(200, { apiVersion, kind: `${kind}List`, metadata: {}, items: typed });
}

function jsonAnswer(status: number, body: unknown): Answer {
  return { status, contentType: JSON_TYPE, body: Buffer.from(JSON.stringify(body)) };
}
