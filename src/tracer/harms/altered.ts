import { field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import type { Lookup, Overrides } from '../render/answers.js';

/** Every object that was found, with each of its values a little different. What follows them shows in a render on these. */
export function alteredAnswers(lookups: readonly Lookup[]): Overrides {
  return new Map(
    lookups.flatMap(({ query, objects }) =>
      objects.filter(isRecord).map((object) => {
        const { apiVersion, kind, metadata, ...content } = object;
        const [namespace, name] = ['namespace', 'name'].map((key) => stringAt(metadata, key));
        const [labels, annotations] = ['labels', 'annotations'].map((key) => altered(field(metadata, key)));
        const changed = sameKind(query, SECRET)
          ? { ...content, data: mapValues(content.data, alteredBytes) }
          : mapValues(content, altered);
        const whole = {
          apiVersion,
          kind,
          metadata: { ...(isRecord(metadata) && metadata), labels, annotations },
          ...changed,
        };
        return [queryId({ ...query, namespace, name }), whole] as const;
      }),
    ),
  );
}

/** Each value keeps its form, so that a chart can still parse it. */
function altered(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(altered);
  if (isRecord(value)) return mapValues(value, altered);
  if (typeof value === 'number') return value + 1;
  if (typeof value === 'boolean') return !value;
  if (typeof value !== 'string') return value;
  const json = /^([[{]|(true|false)$)/.test(value) ? parseJson(value) : undefined;
  return json === undefined
    ? value.replace(/[A-Za-z0-9](?=[^A-Za-z0-9\n:]{0,3}$)/gm, nextCharacter)
    : JSON.stringify(altered(json));
}

function alteredBytes(base64: unknown): string {
  return Buffer.from(String(altered(Buffer.from(String(base64), 'base64').toString()))).toString('base64');
}

function nextCharacter(character: string): string {
  return String.fromCharCode(character.charCodeAt(0) + ('9zZ'.includes(character) ? -1 : 1));
}

function mapValues(map: unknown, change: (value: unknown) => unknown): object {
  return Object.fromEntries(
    Object.entries(isRecord(map) ? map : {}).map(([key, value]) => [key, change(value)]),
  );
}
