import { arrayAt, field, isRecord, stringAt } from '../domain/json.js';
import type { KubeObject, Metadata } from '../domain/objects.js';
import { ApiError } from './errors.js';

/** It repeats the whole object, so it contains a Secret's data even in a metadata-only answer. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The API server validates metadata, so these few fields are enough to tell it from garbage. */
function isMetadata(value: unknown): value is Metadata {
  return (
    stringAt(value, 'name') !== undefined &&
    ['resourceVersion', 'uid', 'namespace'].every((key) => typeof (field(value, key) ?? '') === 'string') &&
    ['labels', 'annotations'].every((key) => isRecord(field(value, key) ?? {}))
  );
}

/** Checks an object from the API server, and drops what is large and of no use to a gate. */
export function parseObject(type: Pick<KubeObject, 'apiVersion' | 'kind'>, value: unknown): KubeObject {
  const whole = field(value, 'metadata');
  // Items of a typed list have no kind, and a metadata-only answer has another.
  const metadata = isRecord(whole)
    ? { uid: '', resourceVersion: '', ...without(whole, 'managedFields'), ...dataChangeIn(whole) }
    : undefined;
  if (!isRecord(value) || !isMetadata(metadata)) throw new ApiError('the API server sent a garbled object');
  const { annotations } = metadata;
  const trimmed =
    annotations && LAST_APPLIED in annotations
      ? { ...metadata, annotations: without(annotations, LAST_APPLIED) }
      : metadata;
  return { ...value, apiVersion: type.apiVersion, kind: type.kind, metadata: trimmed };
}

function dataChangeIn(metadata: unknown): Pick<Metadata, 'dataChangedAt'> {
  const dataChangedAt = arrayAt(metadata, 'managedFields')
    .filter((entry) =>
      ['f:data', 'f:stringData', 'f:binaryData'].some((key) => field(entry, 'fieldsV1', key)),
    )
    .flatMap((entry) => stringAt(entry, 'time') ?? [])
    .sort()
    .at(-1);
  return dataChangedAt === undefined ? {} : { dataChangedAt };
}

function without<T>(record: Readonly<Record<string, T>>, key: string): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([name]) => name !== key));
}
