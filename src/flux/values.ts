import { field, isRecord } from '../domain/json.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { readYaml } from './go-yaml/read.js';
import { MIB } from '../domain/trace/limits.js';

export type Values = Readonly<Record<string, unknown>>;

/** Helm refuses a larger file. */
const MAX_BYTES = 5 * MIB;

/** Reads a file of values as Helm does, or gives undefined. */
export function readValues(yaml: string): Values | undefined {
  const documents = readValueDocuments(yaml);
  return documents?.reduce(mergeValues, {});
}

export function readValueDocuments(yaml: string): Values[] | undefined {
  try {
    const documents = readYaml(yaml, 'helm', 'a file of values', MAX_BYTES)?.map(
      (document) => document ?? {},
    );
    return documents?.every(isRecord) ? documents : undefined;
  } catch (error) {
    if (error instanceof TraceFailure) return undefined;
    throw error;
  }
}

/** The second wins. As in Flux, a map that only one of them has is shared with the result, not copied. */
export function mergeValues(first: Values, second: Values): Values {
  const merged = Object.entries(second).map(([key, value]): [string, unknown] => {
    const old = field(first, key);
    return [key, isRecord(old) && isRecord(value) ? mergeValues(old, value) : value];
  });
  return { ...first, ...Object.fromEntries(merged) };
}
