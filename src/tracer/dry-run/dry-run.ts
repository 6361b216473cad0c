import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { isRecord, parseJson } from '../../domain/json.js';
import { describeRef } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget } from '../../domain/trace/limits.js';
import { ruleToGrant } from '../load/forbidden.js';
import type { Ports, Reply } from '../ports.js';
import type { Manifest, ManifestObject } from '../render/manifest.js';
import type { Workspace } from '../workspace.js';
import { readAnswer, type Refusal } from './answer.js';

/** One object of the upgrade, as the API server has it and would have it. */
export interface LiveObject {
  /** With its managed fields. Unset if it does not exist. */
  readonly now?: unknown;
  /** Unset if the dry run was refused, or not made. */
  readonly after?: unknown;
  readonly refusal?: Refusal;
}

export interface Live {
  /** By id. */
  readonly objects: ReadonlyMap<string, LiveObject>;
  /** Why the dry run was not made of every object. */
  readonly skipped?: string;
}

export interface Actor {
  /** The service account to impersonate. */
  readonly user?: string;
  /** Flux acts as this very account, so what it may not do would fail the upgrade. */
  readonly isFluxIdentity: boolean;
  readonly inRemote?: boolean;
}

const CONCURRENT_REQUESTS = 8;

/** Reads objects as they are, and asks the API server what an apply would make of them. It persists nothing. */
export class DryRun {
  readonly #limit = pLimit(CONCURRENT_REQUESTS);
  readonly #budget: ReturnType<typeof byteBudget>;

  constructor(
    private readonly ports: Ports,
    private readonly actor: Actor,
    private readonly space: Workspace,
  ) {
    // Each object comes twice, with defaults and managed fields.
    this.#budget = byteBudget("the release's live objects", 4 * space.limits.releaseBytes);
  }

  /** `others` are only read. `comingNamespaces` do not exist yet, so nothing in them can be tried. */
  async run(all: Manifest, others: Manifest, comingNamespaces: readonly string[] = []): Promise<Live> {
    const applied = all.filter(({ ref }) => !comingNamespaces.includes(ref.namespace ?? ''));
    const objects = new Map<string, LiveObject>();
    await this.#each([...applied, ...others], async (object) => {
      objects.set(object.id, { now: await this.#read(object) });
    });
    const created = applied.filter(({ id }) => objects.get(id)?.now === undefined);
    const awaited = created.map(({ ref }) => ref.name);
    let skipped: string | undefined;
    let denied = false;
    await this.#each(applied, async (object) => {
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
    return { objects, skipped };
  }

  #who(): string {
    return this.actor.user ?? (this.actor.inRemote ? "the kubeconfig's user" : 'this user');
  }

  async #each(objects: Manifest, work: (object: ManifestObject) => Promise<unknown>): Promise<void> {
    const served = objects.filter(({ resource }) => resource !== undefined);
    try {
      await Promise.all(served.map((object) => this.#limit(work, object)));
    } finally {
      this.#limit.clearQueue();
    }
  }

  async #read(object: ManifestObject): Promise<unknown> {
    const purpose = `read ${describeRef(object.ref)}`;
    const { status, body } = await this.#exchange(
      purpose,
      this.ports.get(pathOf(object), {}, this.space.signal),
    );
    if (status === 403)
      throw new TraceFailure('Forbidden', `cannot ${purpose}: forbidden${ruleToGrant(pathOf(object))}`);
    if (status !== 200 && status !== 404) throw answered(purpose, status);
    return status === 200 ? body : undefined;
  }

  #apply(object: ManifestObject): Promise<{ status: number; body: unknown }> {
    const { user } = this.actor;
    const headers: Record<string, string> = user === undefined ? {} : { 'impersonate-user': user };
    const reply = this.ports.dryRunApply(pathOf(object), object.applied, headers, this.space.signal);
    return this.#exchange(`dry-run ${describeRef(object.ref)}`, reply);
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

/** No word of a remote cluster's is repeated: neither its reason, nor the name of a field that the object does not have. */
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

function pathOf({ ref, resource }: ManifestObject): string {
  const { apiVersion = '', plural = '' } = resource ?? {};
  const within = ref.namespace === undefined ? '' : `/namespaces/${ref.namespace}`;
  return `/${ref.apiGroup === '' ? 'api' : 'apis'}/${apiVersion}${within}/${plural}/${encodeURIComponent(ref.name)}`;
}

function answered(purpose: string, status: number): TraceFailure {
  return new TraceFailure('ApiError', `cannot ${purpose}: the API server answered ${status}`);
}
