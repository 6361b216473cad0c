import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { groupVersionPath } from '../../domain/discovery.js';
import { arrayAt, field, isRecord, parseJson } from '../../domain/json.js';
import { describeRef, kindId, type Ref } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget } from '../../domain/trace/limits.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { ruleToGrant } from '../load/forbidden.js';
import type { Ports, Reply } from '../ports.js';
import { isDeletedAt, type Manifest, type ManifestObject } from '../render/manifest.js';
import type { Workspace } from '../workspace.js';
import { readAnswer, type Refusal } from './answer.js';

/** One object of the upgrade, as the API server has it and would have it. */
export interface LiveObject {
  /** With its managed fields. Unset if it does not exist. */
  readonly now?: unknown;
  /** Unset if the dry run was refused, or not made. */
  readonly after?: unknown;
  readonly refusal?: Refusal;
  /** The release's account may not read it, so nobody is told whether it exists. */
  readonly isHidden?: true;
  /** Of a hook that is a ServiceAccount, some of the unfinished pods that run under it. */
  readonly pods?: readonly unknown[];
}

export interface Live {
  /** By id. */
  readonly objects: ReadonlyMap<string, LiveObject>;
  /** Why the dry run was not made of every object. */
  readonly skipped?: string;
  /** The objects that were only read, because their API may be an aggregated one. */
  readonly notSent?: readonly Ref[];
}

export interface Actor {
  /** The service account to impersonate. */
  readonly user?: string;
  /** Flux acts as this very account, so what it may not do would fail the upgrade. */
  readonly isFluxIdentity: boolean;
  /** Without the right to impersonate `user`, the dry run is made with our own rights. */
  readonly mayActAsSelf?: boolean;
  readonly inRemote?: boolean;
}

type Address = Pick<ManifestObject, 'ref' | 'resource'>;

const CONCURRENT_REQUESTS = 8;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

/** Reads objects as they are, and asks the API server what an apply would make of them. It persists nothing. */
export class DryRun {
  readonly #limit = pLimit(CONCURRENT_REQUESTS);
  readonly #budget: ReturnType<typeof byteBudget>;
  /** By the name of an APIService, whether kube-apiserver serves it by itself. */
  readonly #isLocal = new Map<string, Promise<boolean>>();

  constructor(
    private readonly ports: Ports,
    private readonly actor: Actor,
    private readonly space: Workspace,
  ) {
    // Each object comes twice, with defaults and managed fields.
    this.#budget = byteBudget("the release's live objects", 4 * space.limits.releaseBytes);
  }

  /** Those that the release's account may read. Whether another exists must not reach the release's owner through us. */
  async readable(objects: readonly Address[]): Promise<Ref[]> {
    const hidden = new Set<Address>();
    await this.#each(this.#account() === undefined ? [] : objects, async (object) => {
      if ((await this.#read(object, { accept: METADATA_ONLY })).isHidden) hidden.add(object);
    });
    return objects.filter((object) => !hidden.has(object)).map(({ ref }) => ref);
  }

  /** `others` are only read, unless Helm would apply one as a hook over what is there.
   * `comingNamespaces` do not exist yet, so nothing in them can be tried. */
  async run(all: Manifest, others: Manifest, comingNamespaces: readonly string[] = []): Promise<Live> {
    const applied = all.filter(({ ref }) => !comingNamespaces.includes(ref.namespace ?? ''));
    const objects = new Map<string, LiveObject>();
    await this.#each([...applied, ...others], async (object) => {
      const found = await this.#read(object);
      const isHookAccount =
        'events' in object && kindId(object.ref) === 'ServiceAccount' && found.now !== undefined;
      objects.set(object.id, isHookAccount ? { ...found, pods: await this.#podsOf(object) } : found);
    });
    const created = applied.filter(({ id }) => objects.get(id)?.now === undefined);
    const awaited = created.map(({ ref }) => ref.name);
    let skipped: string | undefined;
    let denied = false;
    const notSent = new Set<Address>();
    const leftOver = others.filter(
      (other) =>
        'events' in other &&
        objects.get(other.id)?.now !== undefined &&
        !isDeletedAt('before-hook-creation', other),
    );
    const tried = [...applied, ...leftOver];
    await this.#each(tried, async (object) => {
      if (objects.get(object.id)?.isHidden) return;
      if (!(await this.#honoursDryRun(object))) return notSent.add(object);
      if (denied) return;
      const { status, body } = await this.#apply(object);
      const answer = readAnswer(status, this.actor.inRemote ? withoutReason(body) : body, awaited);
      const set = (found: LiveObject): unknown =>
        objects.set(object.id, { ...objects.get(object.id), ...found });
      switch (answer.type) {
        case 'applied':
          return set({ after: body });
        case 'refused':
          return set({
            refusal: this.actor.inRemote ? withOwnFields(answer.refusal, object) : answer.refusal,
          });
        case 'too-early':
          return;
        case 'unsupported':
          return (skipped ??= `a webhook on ${describeRef(object.ref)} does not support dry runs`);
        case 'not-permitted':
          if (this.actor.isFluxIdentity)
            return set({ refusal: { reason: `Forbidden to ${this.#who()}`, fields: [] } });
          denied = true;
          return (skipped ??= `${this.#who()} may not apply the release's objects`);
        case 'cannot-impersonate':
          denied = true;
          return (skipped ??= `this user may not impersonate ${this.#who()}`);
        case 'try-again':
          throw answered(`dry-run ${describeRef(object.ref)}`, status);
      }
    });
    if (applied.length < all.length)
      skipped ??= `namespace ${comingNamespaces.join(' and ')} does not exist yet`;
    return { objects, skipped, notSent: tried.filter((each) => notSent.has(each)).map(({ ref }) => ref) };
  }

  /** An aggregated API may ignore `dryRun` and carry the write out, as Cozystack's does. */
  async #honoursDryRun({ ref, resource }: Address): Promise<boolean> {
    if (isBuiltIn(ref)) return true;
    const name = `${resource?.apiVersion.split('/')[1] ?? ''}.${ref.apiGroup}`;
    const isLocal = this.#isLocal.get(name) ?? this.#readIsLocal(name);
    this.#isLocal.set(name, isLocal);
    return isLocal;
  }

  /** A CRD proves nothing: an APIService that names a Service takes the group's requests away from it. */
  async #readIsLocal(name: string): Promise<boolean> {
    const purpose = `read APIService/${name}`;
    const path = `/apis/apiregistration.k8s.io/v1/apiservices?fieldSelector=metadata.name=${encodeURIComponent(name)}`;
    const { status, body } = await this.#exchange(purpose, this.ports.get(path, {}, this.space.signal));
    if (status !== 200 && status !== 403) throw answered(purpose, status);
    const [found] = arrayAt(body, 'items');
    return found !== undefined && (field(found, 'spec', 'service') ?? undefined) === undefined;
  }

  #who(): string {
    return this.actor.user ?? (this.actor.inRemote ? "the kubeconfig's user" : 'this user');
  }

  /** The account that Flux reads as, unless that is its own. */
  #account(): string | undefined {
    return this.actor.isFluxIdentity ? this.actor.user : undefined;
  }

  async #each<Each extends Address>(
    objects: readonly Each[],
    work: (object: Each) => Promise<unknown>,
  ): Promise<void> {
    const served = objects.filter(({ resource }) => resource !== undefined);
    try {
      await Promise.all(served.map((object) => this.#limit(work, object)));
    } finally {
      this.#limit.clearQueue();
    }
  }

  async #read(object: Address, headers = {}): Promise<LiveObject> {
    const purpose = `read ${describeRef(object.ref)}`;
    const { status, body } = await this.#get(purpose, pathOf(object), headers);
    if (
      status === 403 &&
      this.#account() !== undefined &&
      readAnswer(status, body, []).type !== 'cannot-impersonate'
    )
      return { isHidden: true, refusal: { reason: `Forbidden to ${this.#who()}`, fields: [] } };
    if (status === 403) {
      const remedy =
        this.#account() === undefined ? ruleToGrant(pathOf(object)) : `; grant impersonate on ${this.#who()}`;
      throw new TraceFailure('Forbidden', `cannot ${purpose}: forbidden${remedy}`);
    }
    if (status !== 200 && status !== 404) throw answered(purpose, status);
    return { now: status === 200 ? body : undefined };
  }

  /** Without the right to list pods, only the release's own workloads are known to use the account. */
  async #podsOf({ ref }: Address): Promise<readonly unknown[]> {
    const purpose = `list the pods of ${describeRef(ref)}`;
    const selector = `spec.serviceAccountName=${ref.name},status.phase!=Succeeded,status.phase!=Failed`;
    const path = `/api/v1/namespaces/${ref.namespace ?? ''}/pods?limit=20&fieldSelector=${encodeURIComponent(selector)}`;
    const { status, body } = await this.#get(purpose, path);
    if (status !== 200 && status !== 403) throw answered(purpose, status);
    return arrayAt(body, 'items');
  }

  #get(purpose: string, path: string, headers = {}): Promise<{ status: number; body: unknown }> {
    const user = this.#account();
    const sent = { ...headers, ...(user !== undefined && { 'impersonate-user': user }) };
    return this.#exchange(purpose, this.ports.get(path, sent, this.space.signal));
  }

  async #apply(object: ManifestObject): Promise<{ status: number; body: unknown }> {
    const { user, mayActAsSelf } = this.actor;
    const send = (headers: Record<string, string>): Promise<{ status: number; body: unknown }> =>
      this.#exchange(
        `dry-run ${describeRef(object.ref)}`,
        this.ports.dryRunApply(pathOf(object), object.applied, headers, this.space.signal),
      );
    const first = await send(user === undefined ? {} : { 'impersonate-user': user });
    if (!mayActAsSelf || readAnswer(first.status, first.body, []).type !== 'cannot-impersonate') return first;
    const second = await send({});
    return readAnswer(second.status, second.body, []).type === 'not-permitted' ? first : second;
  }

  async #exchange(purpose: string, reply: Promise<Reply>): Promise<{ status: number; body: unknown }> {
    try {
      const { status, body } = await reply;
      const stalled = setTimeout(() => body.destroy(), this.space.limits.seconds * 1000);
      const whole = await buffer(this.#budget(body)).finally(() => clearTimeout(stalled));
      const parsed = parseJson(whole.toString());
      // Garbage must not read as an object that is absent.
      return { status: parsed === undefined ? 502 : status, body: parsed };
    } catch (error) {
      if (error instanceof TraceFailure) throw error;
      throw new TraceFailure('ApiError', `cannot ${purpose}: the connection to the API server failed`);
    }
  }
}

/** A remote cluster is not trusted, so we publish neither its reason nor the name of a field that the object lacks. */
function withoutReason(status: unknown): unknown {
  return isRecord(status) ? { ...status, reason: undefined } : status;
}

function withOwnFields({ reason, fields }: Refusal, { applied }: ManifestObject): Refusal {
  const words = new Set(applied.match(/[A-Za-z]\w*/g));
  return {
    reason,
    fields: fields.filter((path) => path.match(/[A-Za-z]\w*/g)?.every((word) => words.has(word))),
  };
}

function pathOf({ ref, resource }: Address): string {
  const { apiVersion = '', plural = '' } = resource ?? {};
  const within = ref.namespace === undefined ? '' : `/namespaces/${ref.namespace}`;
  return `${groupVersionPath(apiVersion)}${within}/${plural}/${encodeURIComponent(ref.name)}`;
}

function answered(purpose: string, status: number): TraceFailure {
  return new TraceFailure('ApiError', `cannot ${purpose}: the API server answered ${status}`);
}
