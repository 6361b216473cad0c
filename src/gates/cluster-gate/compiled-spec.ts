/** Turns a well-formed spec into what an evaluation needs: compiled expressions, and how much of each object to read. */
import type { Detail, Selection } from '../../domain/reads.js';
import { sameKind, SECRET, type Kind } from '../../domain/refs.js';
import { Expression } from './expression.js';
import { entryKind, SpecError, targetKind, type EntrySpec, type SpecPath, type Spec } from './spec.js';

/** It has one of `name`, `from` and `selector`. Without a namespace, it takes the target's. */
export interface Entry extends Selection {
  readonly name?: string;
  readonly from?: Expression;
  /** `Hub` reads the hub even for a target whose objects are in a remote cluster. */
  readonly cluster?: 'Hub';
  readonly keys?: readonly string[];
  readonly where?: Expression;
  /** What `where` said of each object, if all targets test the same objects and would be told the same. */
  readonly answers?: WeakMap<object, boolean>;
  /** Whether some expression sees the objects. */
  readonly seen: boolean;
}

export interface CompiledSpec {
  readonly target: Selection & { readonly name?: string };
  readonly targetWhere?: Expression;
  readonly given: ReadonlyMap<string, Entry>;
  readonly when?: Expression;
  readonly expect: readonly Entry[];
}

/** Throws a SpecError. */
export function compileSpec(spec: Spec): CompiledSpec {
  const { namespace, name, selector, where } = spec.target;
  const target = { ...targetKind(spec.target), namespace, name, selector };
  const targetWhere = whereOf(where, ['target', 'where'], target);
  const when = spec.when === undefined ? undefined : new Expression(spec.when, ['when'], 'bool', 'given');
  const expect = (spec.expect ?? []).map((entry, index) => entryOf(entry, ['expect', index], 'given'));

  const readers = [when, ...expect.map(({ from }) => from)];
  const used = new Set(readers.flatMap((reader) => (reader ? inputsOf(reader, spec) : [])));
  const given = Object.entries(spec.given).map(([key, input]): [string, Entry] => {
    const entry = entryOf(input, ['given', key]);
    return [key, { ...entry, seen: entry.seen || used.has(key) || used.has(undefined) }];
  });
  return { target, targetWhere, given: new Map(given), when, expect };
}

/** Expressions see only a Secret's metadata, so its data is read for `keys` alone. */
export function detailOf({ keys, seen }: Pick<Entry, 'keys' | 'seen'>, kind: Kind): Detail {
  return keys !== undefined || (seen && !sameKind(kind, SECRET)) ? 'full' : 'metadata';
}

function entryOf(spec: EntrySpec, path: SpecPath, scope?: 'given'): Entry {
  const where = whereOf(spec.where, [...path, 'where'], entryKind(spec));
  const isShared = spec.selector !== undefined && where?.fieldsOf('target').length === 0;
  return {
    ...spec,
    ...entryKind(spec),
    from: spec.from === undefined ? undefined : new Expression(spec.from, [...path, 'from'], 'list', scope),
    where,
    answers: isShared ? new WeakMap() : undefined,
    seen: where !== undefined,
  };
}

function whereOf(text: string | undefined, path: SpecPath, kind: Kind): Expression | undefined {
  if (text === undefined) return undefined;
  const where = new Expression(text, path, 'bool', 'self');
  const blind = blindnessOf(where, kind);
  if (blind !== undefined) throw new SpecError(path, blind);
  return where;
}

/** Why `where` cannot judge this kind. On a Secret, `has(self.data)` would be false for ever, and so force for ever. */
export function blindnessOf(where: Expression, kind: Kind): string | undefined {
  const isHidden = (field = 'metadata'): boolean => !['apiVersion', 'kind', 'metadata'].includes(field);
  return sameKind(kind, SECRET) && where.fieldsOf('self').some(isHidden)
    ? "sees only a Secret's metadata: test its content with keys"
    : undefined;
}

function inputsOf(reader: Expression, { given }: Spec): readonly (string | undefined)[] {
  const names = reader.fieldsOf('given');
  const stray = names.find((name) => name !== undefined && !Object.hasOwn(given, name));
  if (stray !== undefined)
    throw new SpecError(reader.path, `uses ${JSON.stringify(stray)}, which is not in given`);
  return names;
}
