import type { KubeObject } from '../../../../src/domain/objects.js';
import type { Detail, Reader, Selection, Unknown } from '../../../../src/domain/reads.js';
import { describeRef, HELM_RELEASE, refId, sameKind, type Ref } from '../../../../src/domain/refs.js';
import { matchesLabels } from '../../../../src/domain/selectors.js';
import type { Gate } from '../../../../src/domain/verdicts.js';
import { compileGate, type CompileOptions } from '../../../../src/gates/cluster-gate/compile.js';
import type { Json } from '../../../support/api.js';

export const OPTIONS: CompileOptions = { canForce: (kind) => sameKind(kind, HELM_RELEASE) };

/** `ref('Secret/apps/db')`, as `describeRef` writes it. */
export function ref(text: string): Ref {
  const [kind = '', ...rest] = text.split('/');
  const [name = '', namespace] = rest.reverse();
  return { apiGroup: kind === HELM_RELEASE.kind ? HELM_RELEASE.apiGroup : '', kind, namespace, name };
}

export function gateOf(spec: Json, options: Partial<CompileOptions> = {}): Gate {
  const result = compileGate('test', spec, { ...OPTIONS, ...options });
  if ('problem' in result) throw new Error(result.problem.message);
  return result.gate;
}

/** A reader over plain objects, which notes what is read. */
export class World implements Reader {
  readonly reads: string[] = [];
  /** Kinds that cannot be read. */
  readonly broken = new Map<string, Unknown | { state: 'unserved' }>();
  private readonly objects = new Map<string, [Ref, KubeObject]>();

  put(text: string, { metadata, ...fields }: Json = {}): this {
    const { kind, name, namespace } = ref(text);
    const whole = { name, namespace, uid: `uid-${name}`, resourceVersion: '1', ...metadata };
    this.objects.set(refId(ref(text)), [ref(text), { apiVersion: 'v1', kind, metadata: whole, ...fields }]);
    return this;
  }

  get(wanted: Ref, detail: Detail): Json {
    this.reads.push(`${describeRef(wanted)} ${detail}`);
    const [, object] = this.objects.get(refId(wanted)) ?? [];
    const read = object
      ? { state: 'present', object: cut(object, detail) }
      : { state: 'absent', ref: wanted };
    return this.broken.get(wanted.kind) ?? read;
  }

  list(selection: Selection, detail: Detail): Json {
    this.reads.push(`${selection.kind}/${selection.namespace ?? '*'} ${detail}`);
    const items = this.select(selection).map(([, object]) => cut(object, detail));
    return this.broken.get(selection.kind) ?? { state: 'present', items };
  }

  members(selection: Selection): Json {
    return { state: 'present', items: this.select(selection).map(([member]) => member) };
  }

  private select({ namespace, selector = {}, ...kind }: Selection) {
    return [...this.objects.values()].filter(
      ([member, { metadata }]) =>
        sameKind(member, kind) &&
        (namespace ?? member.namespace) === member.namespace &&
        matchesLabels(selector, metadata.labels),
    );
  }
}

function cut(object: KubeObject, detail: Detail): KubeObject {
  const { apiVersion, kind, metadata } = object;
  return detail === 'full' ? object : { apiVersion, kind, metadata };
}
