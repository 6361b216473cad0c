import { parse } from 'yaml';
import { writeYaml } from '../../src/flux/go-yaml/write.js';
import { object, type Api, type Json, type Manifest } from './api.js';
import { sha256 } from './chart-server.js';

/** A `valuesFrom` entry cannot be used. Flux reports this as the reason ValuesError, and tries again. */
export class ValuesError extends Error {}

/**
 * Flux's digest of a release's values, as in `lastAttemptedConfigDigest`. This borrows the product's YAML writer, so
 * it cannot find a fault in it. The digests that tests/unit/flux/values.test.ts took from the real controller can.
 */
export function valuesDigest(values: Json = {}): string {
  return sha256(Object.keys(values).length > 0 ? writeYaml(values) : '');
}

/** Reads `valuesFrom` as it is now, and merges it with the inline values in Flux's order. */
export async function readValues(api: Api, { metadata, spec }: Manifest): Promise<Json> {
  const inline = structuredClone(spec.values ?? {});
  let values = {};
  for (const reference of spec.valuesFrom ?? []) {
    const { kind, name, valuesKey = 'values.yaml', targetPath, optional, literal } = reference;
    const source = await api.find(object({ apiVersion: 'v1', kind }, `${metadata.namespace}/${name}`));
    const data = source?.data?.[valuesKey];
    if (data === undefined) {
      if (optional) continue;
      throw new ValuesError(
        `could not resolve ${kind} chart values reference '${name}' with key '${valuesKey}'`,
      );
    }
    const text = kind === 'Secret' ? Buffer.from(data, 'base64').toString() : data;
    if (targetPath === undefined) values = merge(values, parseFile(text));
    else set((values = merge(values, inline)), targetPath, literal ? text : parseScalar(text));
  }
  return merge(values, inline);
}

const isMap = (value: Json) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** The second wins. As in Flux, a map that only one side has is shared with the result, not copied. */
export function merge(first: Json, second: Json): Json {
  const merged = { ...first };
  for (const [key, value] of Object.entries(second)) {
    merged[key] = isMap(merged[key]) && isMap(value) ? merge(merged[key], value) : value;
  }
  return merged;
}

function parseFile(text: string): Json {
  try {
    const values = parse(text, { version: '1.1' }) ?? {};
    if (isMap(values)) return values;
  } catch {
    // Reported below.
  }
  throw new ValuesError('could not resolve chart values reference: failed to read values data');
}

/** Reads one value as `helm --set` does. */
function parseScalar(text: string): Json {
  if (/[,{\\]/.test(text)) throw new ValuesError('The stand-in sets only single values at a targetPath.');
  if (/^(".*"|'.*')$/s.test(text)) return text.replace(/^['"]+|['"]+$/g, '');
  return /^(true|false|null|0|-?[1-9]\d*)$/i.test(text) ? JSON.parse(text.toLowerCase()) : text;
}

function set(values: Json, path: string, value: Json): void {
  if (path.includes('[')) throw new ValuesError('The stand-in takes no list index in a targetPath.');
  const keys = path.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));
  const last = keys.pop()!;
  keys.reduce((map, key) => (map[key] ??= {}), values)[last] = value;
}
