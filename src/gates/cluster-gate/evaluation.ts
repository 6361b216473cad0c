/** One evaluation of a gate for one target: `given`, then `when`, then `expect`. */
import { firstFew } from '../../domain/first-few.js';
import { targetNamespaceOf } from '../../domain/helm-release.js';
import { stringAt } from '../../domain/json.js';
import { refTo, type KubeObject } from '../../domain/objects.js';
import { unknown, worse, type Reader, type Unknown } from '../../domain/reads.js';
import { describeRef, HELM_RELEASE, kindId, kindOf, sameKind, SECRET } from '../../domain/refs.js';
import type { Kind, Ref } from '../../domain/refs.js';
import { VerdictBuilder } from '../../domain/verdict-builder.js';
import { missingOf, type Verdict, type Waiting } from '../../domain/verdicts.js';
import { computedRef } from './computed-refs.js';
import type { Expression } from './expression.js';
import { LIMITS } from './limits.js';
import { Meter } from './meter.js';
import type { Overtime } from './overtime.js';
import { blindnessOf, detailOf, type Entry, type CompiledSpec } from './compiled-spec.js';
import { ALL_NAMESPACES } from './spec.js';

/** What an expression sees of an object. A Secret's annotations can contain its data. */
export function visible(kind: Kind, object: KubeObject): object {
  if (!sameKind(kind, SECRET)) return object;
  const metadata = Object.entries(object.metadata).filter(([key]) => key !== 'annotations');
  return { apiVersion: 'v1', kind: SECRET.kind, metadata: Object.fromEntries(metadata) };
}

/** Where an entry reads, and its namespace if it names none. */
interface Place {
  readonly reader: Reader;
  readonly namespace: string | undefined;
}

/** A stage goes on after a fault, so that all its reads are made and their watches start together. */
export class Evaluation {
  readonly #builder = new VerdictBuilder();
  readonly #given = new Map<string, unknown>();
  readonly #awaited: string[] = [];
  readonly #unserved = new Map<string, Kind>();
  readonly #target: object;
  readonly #own: Place;
  readonly #hub: Place;
  #refs = 0;
  #whereMeter: Meter | undefined;

  constructor(
    private readonly compiled: CompiledSpec,
    target: KubeObject,
    { hub, remote }: { readonly hub: Reader; readonly remote?: Reader },
    private readonly overtime: Overtime,
  ) {
    this.#target = visible(compiled.target, target);
    const isRelease = sameKind(compiled.target, HELM_RELEASE);
    const { namespace } = target.metadata;
    this.#own = { reader: remote ?? hub, namespace: isRelease ? targetNamespaceOf(target) : namespace };
    // A remote release's targetNamespace is one of the remote cluster.
    this.#hub = remote ? { reader: hub, namespace } : this.#own;
  }

  /** Returns a verdict if the gate gets no further than its inputs. */
  readInputs(): Waiting | Unknown | undefined {
    for (const [name, entry] of this.compiled.given) this.#bind(name, entry);
    if (this.#builder.fault) return this.#builder.fault;
    if (this.#awaited.length > 0) return this.#waitForInputs();
    const open = this.compiled.when?.test({ target: this.#target, given: this.#given }, this.overtime);
    if (open?.state === 'unknown') return open;
    if (open?.value !== false) return undefined;
    return {
      state: 'waiting',
      reason: 'WhenFalse',
      message: 'spec.when is false',
      missing: [],
      unserved: [],
    };
  }

  readExpected(entries = this.compiled.expect): Verdict {
    for (const entry of entries) {
      for (const ref of this.#refsOf(entry)) {
        const read = this.#place(entry).reader.get(ref, detailOf(entry, ref));
        const cluster = this.#place(entry) === this.#own ? undefined : 'Hub';
        this.#builder.expect(ref, read, (object) => this.#flawOf(entry, ref, object), cluster);
      }
    }
    return this.#builder.verdict();
  }

  #bind(name: string, entry: Entry): void {
    const awaited = this.#awaited.length;
    const objects = entry.selector
      ? this.#select(name, entry)
      : this.#refsOf(entry).flatMap((ref) => this.#fetch(name, entry, ref));
    if (this.#awaited.length === awaited)
      this.#given.set(name, entry.name !== undefined ? objects[0] : objects);
  }

  #fetch(name: string, entry: Entry, ref: Ref): object[] {
    const read = this.#place(entry).reader.get(ref, detailOf(entry, ref));
    switch (read.state) {
      case 'unknown':
        return this.#fail(read);
      case 'unserved':
        return this.#awaitKind(name, ref);
      case 'absent':
        return entry.name !== undefined ? this.#await(name, `${describeRef(read.ref)} is absent`) : [];
      case 'present': {
        const flaw = this.#flawOf(entry, ref, read.object);
        if (flaw !== undefined) return this.#await(name, `${describeRef(refTo(ref, read.object))} ${flaw}`);
        return [this.#take(ref, read.object)];
      }
    }
  }

  #select(name: string, entry: Entry): object[] {
    const { reader, namespace: own } = this.#place(entry);
    const namespace = entry.namespace === ALL_NAMESPACES ? undefined : (entry.namespace ?? own);
    const selection = { ...kindOf(entry), namespace, selector: entry.selector };
    const listing = reader.list(selection, detailOf(entry, selection));
    if (listing.state === 'unknown') return this.#fail(listing);
    if (listing.state === 'unserved') return this.#awaitKind(name, selection);
    if (listing.items.length > LIMITS.objectsPerSelector) {
      const message = `spec.given.${name}.selector: matches more than ${LIMITS.objectsPerSelector} objects`;
      return this.#fail(unknown('LimitExceeded', message));
    }
    return listing.items
      .filter((object) => this.#flawOf(entry, selection, object) === undefined)
      .map((object) => this.#take(selection, object));
  }

  #place({ cluster }: Entry): Place {
    return cluster === 'Hub' ? this.#hub : this.#own;
  }

  #refsOf(entry: Entry): readonly Ref[] {
    const { from, name, namespace = this.#place(entry).namespace } = entry;
    if (from) return this.#compute(from, namespace);
    return name === undefined ? [] : [{ ...kindOf(entry), namespace, name }];
  }

  #compute(from: Expression, namespace: string | undefined): readonly Ref[] {
    const result = from.evaluate({ target: this.#target, given: this.#given }, this.overtime);
    if (result.state === 'unknown') return this.#fail(result);
    if (!Array.isArray(result.value)) return this.#fail(from.failure('must give a list'));
    this.#refs += result.value.length;
    if (this.#refs > LIMITS.refsPerTarget) {
      const message = `${from.field}: more than ${LIMITS.refsPerTarget} refs for one target`;
      return this.#fail(unknown('LimitExceeded', message));
    }
    const refs: Ref[] = [];
    for (const item of result.value) {
      const ref = computedRef(item, namespace);
      if (typeof ref === 'string') return this.#fail(from.failure(`item ${refs.length} ${ref}`));
      refs.push(ref);
    }
    return refs;
  }

  /** Why an object that exists does not count as present. */
  #flawOf({ keys = [], where, answers }: Entry, kind: Kind, object: KubeObject): string | undefined {
    const empty = keys.filter(
      (key) => !(stringAt(object, 'data', key) ?? stringAt(object, 'binaryData', key)),
    );
    if (empty.length > 0) return `has no data under ${empty.join(', ')}`;
    // After a fault the verdict is unknown anyway, and a slow `where` would be paid for once per object.
    if (where === undefined || this.#builder.fault) return undefined;
    const meets = answers?.get(object) ?? this.#test(where, kind, object);
    if (meets !== undefined) answers?.set(object, meets);
    return meets === false ? `does not meet ${where.field}` : undefined;
  }

  #test(where: Expression, kind: Kind, object: KubeObject): boolean | undefined {
    // The kind that a `from` gives is known only now.
    const blind = blindnessOf(where, kind);
    if (blind !== undefined) {
      this.#fail(where.failure(blind));
      return undefined;
    }
    this.#whereMeter ??= new Meter(LIMITS.whereTime);
    const result = this.#whereMeter.step()
      ? unknown('LimitExceeded', `${where.field}: takes too long over so many objects`)
      : where.test({ target: this.#target, self: visible(kind, object) }, this.overtime);
    if (result.state === 'known') return result.value;
    const culprit = this.#whereMeter.exceeded ? '' : `, on ${describeRef(refTo(kind, object))}`;
    this.#fail({ ...result, message: result.message + culprit });
    return undefined;
  }

  /** Also names what is missing meanwhile, unless a `when` might say that it is not wanted at all. */
  #waitForInputs(): Waiting {
    const isBound = (name: string | undefined): boolean => name !== undefined && this.#given.has(name);
    const decidable = this.compiled.expect.filter(
      ({ from }) => from?.fieldsOf('given').every(isBound) ?? true,
    );
    const missing = this.compiled.when ? [] : missingOf(this.readExpected(decidable));
    const message = firstFew(this.#awaited, 3, String).join('; ');
    return {
      state: 'waiting',
      reason: 'InputMissing',
      message,
      missing,
      unserved: [...this.#unserved.values()],
    };
  }

  #take(kind: Kind, object: KubeObject): object {
    this.#builder.input(kind, object);
    return visible(kind, object);
  }

  #await(name: string, why: string): [] {
    this.#awaited.push(`given.${name}: ${why}`);
    return [];
  }

  #awaitKind(name: string, kind: Kind): [] {
    this.#unserved.set(kindId(kind), kindOf(kind));
    return this.#await(name, `${kindId(kind)} is not served`);
  }

  #fail(fault: Unknown): [] {
    this.#builder.fault = worse(this.#builder.fault, fault);
    return [];
  }
}
