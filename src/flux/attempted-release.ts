/** A release that was never installed has no stored revision, so what Flux tried is worked out from its spec. */
import { createHash } from 'node:crypto';
import type { Release } from '../domain/helm-release.js';
import type { HelmSettings, ValuesReference } from '../domain/helm-settings.js';
import { field, isRecord, parseJson } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { LiveReader } from '../domain/reads.js';
import { describeRef, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import type { Dependency } from '../domain/trace/finding.js';
import { readQuery, versionOf } from '../domain/trace/freshness.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { toJson } from './go-yaml/read.js';
import { writeYaml } from './go-yaml/write.js';
import { parseDigest } from './digest.js';
import { setValues } from './set-values.js';
import { RELEASE_NAME, type Renderable } from './stored-release.js';
import { mergeValues, readValueDocuments, type Values } from './values.js';

const MAX_NAME = 53;

/**
 * Resolves to undefined while the values are not those that Flux tried last. The chart's name is left empty: only an
 * upgrade needs it.
 */
export async function readAttemptedRelease(
  { attemptedChart, attemptedValues }: Release,
  settings: HelmSettings,
  cluster: LiveReader,
  dependOn: (dependency: Dependency) => void,
): Promise<Renderable | undefined> {
  const { name, namespace } = helmReleaseOf(settings);
  const values = composeValues(settings, await readReferences(settings, cluster, dependOn));
  if (attemptedChart === undefined || !hasDigest(values, attemptedValues ?? '')) return undefined;
  const chart = { name: '', version: attemptedChart };
  return { name, namespace, revision: 0, mode: 'install', chart, values, manifest: '', hooks: [] };
}

/** The Helm release that the spec asks for. */
export function helmReleaseOf(settings: HelmSettings): HelmSettings['target'] {
  const { namespace } = settings.target;
  const name = shorten(settings.target.name);
  if (!RELEASE_NAME.test(name) || !isValidNamespace(namespace)) {
    throw new TraceFailure(
      'InvalidInput',
      'the spec does not give a valid name for a Helm release',
      'lasting',
    );
  }
  return { name, namespace };
}

function shorten(name: string): string {
  if (name.length <= MAX_NAME) return name;
  return `${name.slice(0, MAX_NAME - 13)}-${createHash('sha256').update(name).digest('hex').slice(0, 12)}`;
}

/** The object of each `valuesFrom`, or undefined where it is absent. */
export async function readReferences(
  settings: HelmSettings,
  cluster: LiveReader,
  dependOn?: (dependency: Dependency) => void,
): Promise<(KubeObject | undefined)[]> {
  const refs = settings.valuesFrom.map((reference) => refOf(reference, settings));
  const reads = await cluster.read((reader) =>
    refs.map((ref) => ({ ref, answer: readQuery(reader, ref, 'full') })),
  );
  return reads.map(({ ref, answer }) => {
    if (answer.state === 'unknown') throw new TraceFailure(answer.reason, answer.message);
    dependOn?.({ ...ref, version: versionOf(answer) });
    return answer.state === 'present' ? answer.items[0] : undefined;
  });
}

function refOf({ kind, name }: ValuesReference, { origin }: HelmSettings): Ref {
  if ((kind !== 'Secret' && kind !== 'ConfigMap') || !isValidName(name)) {
    throw new TraceFailure('InvalidInput', 'spec.valuesFrom must name Secrets and ConfigMaps', 'lasting');
  }
  return { apiGroup: '', kind, namespace: origin.namespace, name };
}

/** As Flux's `ChartValuesFromReferences`. */
export function composeValues(settings: HelmSettings, objects: readonly unknown[]): Values {
  const inline = inlineValues(settings.values);
  let values: Values = {};
  for (const [index, reference] of settings.valuesFrom.entries()) {
    const { kind, valuesKey, targetPath, optional, literal } = reference;
    const unusable = (why: string): TraceFailure =>
      new TraceFailure(
        'InvalidInput',
        `${describeRef(refOf(reference, settings))} of spec.valuesFrom ${why}`,
        'lasting',
      );
    const data = field(objects[index], 'data', valuesKey);
    if (typeof data !== 'string') {
      if (optional) continue;
      throw unusable(objects[index] === undefined ? 'is absent' : `has no key ${JSON.stringify(valuesKey)}`);
    }
    const text = kind === 'Secret' ? Buffer.from(data, 'base64').toString() : data;
    if (targetPath === undefined) {
      const documents = readValueDocuments(text);
      if (documents === undefined) throw unusable('does not hold valid values');
      values = mergeValues(values, asFloats(documents[0]));
    } else {
      // A map that only the inline values have is shared, so there this wins over them.
      values = mergeValues(values, inline);
      if (!setValues(values, targetPath, text, literal)) throw unusable('cannot be set at its targetPath');
    }
  }
  return mergeValues(values, inline);
}

/** Flux reads their JSON as YAML, which folds one line break, and drops them all if YAML forbids a character. */
function inlineValues(values: unknown): Values {
  const json = JSON.stringify(values ?? {});
  if (/[\x7f-\x84\x86-\x9f\ufffe\uffff]/.test(json)) return {};
  return asFloats(json.includes('\x85') ? parseJson(json.replace(/ ?\x85 ?/g, ' ')) : values);
}

/** A copy such as Go makes by way of JSON: it shares nothing, and each number is a float. */
function asFloats(values: unknown): Values {
  const copy = parseJson(toJson(values ?? {}));
  return isRecord(copy) ? copy : {};
}

export function hasDigest(values: Values, expected: string): boolean {
  const digest = parseDigest(expected);
  if (Object.keys(values).length > 0) digest?.update(Buffer.from(writeYaml(values)));
  return digest?.matches() ?? false;
}
