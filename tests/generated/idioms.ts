/**
 * Says each idiom twice: as template text for Helm, and as a function of the inputs for the oracle. So the oracle
 * knows which input feeds which field without a render, and without any code of the product.
 */
import {
  DEFAULT,
  isMember,
  POOL,
  kindOf,
  nameOf,
  type Condition,
  type Idiom,
  type Inputs,
  type Place,
  type Source,
  type Values,
} from './scenario.js';

/** All that a chart can read. */
export interface World {
  inputs: Inputs;
  values: Values;
  /** Stands for the content of the Secret `password`. Unset while that is absent. */
  password?: string;
  hasMarker: boolean;
  /** Set inside a range over the list. */
  member?: string;
}

export interface Expression {
  pipeline: string;
  value(world: World): string;
}

/** An `if` or a `range`. What is inside is rendered once for each world that it gives. */
export interface Block {
  open: string;
  worlds(world: World): World[];
}

interface Part {
  name: Expression;
  value: Expression;
  block?: Block;
}

export interface Field extends Part {
  place: Place;
}

/** An object with one value, or with none if it is a claim. */
export interface Single extends Part {
  kind: string;
  policy?: string;
  isHook?: boolean;
}

export class RenderFails extends Error {}

export const constant = (text: string): Expression => ({ pipeline: `"${text}"`, value: () => text });

function read({ input, key }: Source): Expression {
  return {
    pipeline: `dig "data" "${key}" "" $${nameOf(input)}${kindOf(input) === 'Secret' ? ' | b64dec' : ''}`,
    value: ({ inputs }) => inputs[input]?.[key] ?? '',
  };
}

function pipe(from: Expression, action: string, apply: (value: string) => string): Expression {
  return { pipeline: `${from.pipeline} | ${action}`, value: (world) => apply(from.value(world)) };
}

const orDefault = (from: Expression) => pipe(from, `default "${DEFAULT}"`, (value) => value || DEFAULT);
const checksum = (from: Expression) => pipe(from, 'sha256sum', (value) => `checksum of ${value}`);

function required(value: string): string {
  if (value === '') throw new RenderFails();
  return value;
}

function line(parts: Expression[]): Expression {
  return {
    pipeline: `printf "db://${parts.map(() => '%s').join('@')}/app" ${parts.map(({ pipeline }) => `(${pipeline})`).join(' ')}`,
    value: (world) => parts.map((part) => part.value(world)).join('@'),
  };
}

function only(pipeline: string, holds: (world: World) => boolean): Block {
  return { open: `if ${pipeline}`, worlds: (world) => (holds(world) ? [world] : []) };
}

function when({ input, key, not = false }: Condition): Block {
  const pipeline = key === undefined ? `$${nameOf(input)}` : read({ input, key }).pipeline;
  return only(
    not ? `not (${pipeline})` : pipeline,
    ({ inputs }) => Boolean(key === undefined ? inputs[input] : inputs[input]?.[key]) !== not,
  );
}

const PEERS: Block = {
  open: 'range $peers',
  worlds: (world) =>
    Object.keys(world.inputs)
      .filter((id) => isMember(id) && world.inputs[id]!.role === 'peer')
      .sort()
      .map((member) => ({ ...world, member })),
};
const ADDRESS: Expression = {
  pipeline: 'dig "data" "address" "" .',
  value: ({ inputs, member }) => inputs[member!]!.address ?? '',
};
const ADDRESSES: Expression = {
  pipeline: 'join "," $addresses',
  value: (world) => PEERS.worlds(world).map(ADDRESS.value).join(','),
};

/** Each `include` generates another while the Secret is absent, so at the install a checksum is not that of the Secret. */
const KEPT_PASSWORD: Expression = {
  pipeline: 'include "password" $',
  value: ({ password }) => password ?? 'generated now',
};

/** `id` keeps the names of one idiom apart from those of the next. */
export function partsOf(idiom: Idiom, id: string): (Field | Single)[] {
  const name = constant(id);
  switch (idiom.is) {
    case 'copy':
      return [{ place: idiom.to, name, value: read(idiom.from) }];
    case 'default':
      return [{ place: idiom.to, name, value: orDefault(read(idiom.from)) }];
    case 'required':
      return [{ place: idiom.to, name, value: pipe(read(idiom.from), 'required "no value"', required) }];
    case 'checksum':
      return [{ place: idiom.to, name, value: checksum(read(idiom.from)) }];
    case 'line':
      return [{ place: idiom.to, name, value: line(idiom.from.map(read)) }];
    case 'key':
      return [{ place: idiom.to, name, value: constant('yes'), block: when(idiom.when) }];
    case 'object': {
      const { kind, policy, from } = idiom;
      const value = from && kind !== 'PersistentVolumeClaim' ? read(from) : constant('yes');
      return [{ kind, policy, name, value, block: when(idiom.when) }];
    }
    case 'list': {
      if (idiom.as === 'joined') return [{ place: idiom.to, name, value: ADDRESSES }];
      if (idiom.as === 'joinedOrDefault') return [{ place: idiom.to, name, value: orDefault(ADDRESSES) }];
      const each = {
        name: {
          pipeline: `print "${id}-" .metadata.name`,
          value: (at: World) => `${id}-${nameOf(at.member!)}`,
        },
        value: ADDRESS,
        block: PEERS,
      };
      return [idiom.as === 'keys' ? { ...each, place: idiom.to } : { ...each, kind: 'ConfigMap' }];
    }
    case 'password': {
      const secret = { kind: 'Secret', name: constant('password'), value: KEPT_PASSWORD };
      if (idiom.checksum === undefined) return [secret];
      const value = pipe(checksum(KEPT_PASSWORD), `trunc ${idiom.checksum}`, String);
      return [secret, { place: 'annotation', name, value }];
    }
    case 'split': {
      const hosts = pipe(read({ input: POOL, key: 'hosts' }), 'splitList "," | join " and "', (text) =>
        text.replaceAll(',', ' and '),
      );
      return [{ place: idiom.to, name, value: hosts }];
    }
    case 'replicas': {
      const value = pipe(read({ input: POOL, key: 'replicas' }), 'int', (text) =>
        /^\d+$/.test(text) ? text : '0',
      );
      return [{ kind: 'StatefulSet', name, value }];
    }
    case 'noise':
      return [
        {
          place: 'config',
          name,
          value: { pipeline: 'now | date "2006-01-02T15:04:05.000"', value: () => 'the time' },
        },
        { place: 'annotation', name, value: { pipeline: 'randAlphaNum 8', value: () => 'random' } },
      ];
    case 'random':
      return [
        {
          place: idiom.to,
          name,
          value: {
            pipeline: 'printf "{\\"a\\":{\\"b\\":\\"%s\\"}}" (randAlphaNum 16)',
            value: () => 'random',
          },
        },
      ];
    case 'hook': {
      const value = idiom.from ? orDefault(read(idiom.from)) : constant('yes');
      return [{ kind: 'ConfigMap', isHook: true, name, value, block: idiom.when && when(idiom.when) }];
    }
    case 'migration': {
      const lacksMarker = 'not (lookup "v1" "ConfigMap" $.Release.Namespace "marker")';
      const block = only(lacksMarker, ({ hasMarker }) => !hasMarker);
      return [
        { kind: 'ConfigMap', name: constant('marker'), value: constant('yes') },
        { kind: 'ConfigMap', isHook: true, name, value: constant('yes'), block },
      ];
    }
    case 'valuesFrom': {
      const block = only('$.Values.disk', ({ values }) => values.disk);
      return [
        { place: idiom.to, name, value: { pipeline: '$.Values.size', value: ({ values }) => values.size } },
        { kind: 'PersistentVolumeClaim', name, value: constant('yes'), block },
      ];
    }
    case 'crds':
      return [];
  }
}
