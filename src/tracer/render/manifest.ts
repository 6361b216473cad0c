import { isUtf8 } from 'node:buffer';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import {
  HELM_RELEASE,
  isValidKind,
  isValidName,
  isValidNamespace,
  refId,
  sameKind,
  SECRET,
  type Ref,
} from '../../domain/refs.js';
import type { Answers } from './answers.js';
import { groupOf } from './api-request.js';
import { TraceFailure } from '../failure.js';

/** An object of a manifest, with everything that makes no difference to the cluster taken out. */
export interface ManifestObject {
  readonly ref: Ref;
  readonly id: string;
  /** Text is compact, and compares at once. A Secret's `data` is decoded where it is text. */
  readonly json: string;
  /** Helm leaves it in place when the chart no longer renders it. */
  readonly kept: boolean;
  readonly served: boolean;
}

export type Manifest = readonly ManifestObject[];

export interface ManifestContext {
  readonly namespace: string;
  readonly answers: Pick<Answers, 'resource'>;
  /** A HelmRelease's `spec.commonMetadata`. */
  readonly commonMetadata?: unknown;
}

/** Flux puts the same on every object, so leaving them out on both sides is as good as adding them. */
const ORIGIN_LABELS = [`${HELM_RELEASE.apiGroup}/name`, `${HELM_RELEASE.apiGroup}/namespace`];

export async function readManifest(
  documents: readonly string[],
  context: ManifestContext,
): Promise<Manifest> {
  const objects: ManifestObject[] = [];
  for (const document of documents) {
    const object = await readObject(parseJson(document), context);
    if (object) objects.push(object);
    await nextTurn();
  }
  return objects;
}

async function readObject(document: unknown, context: ManifestContext): Promise<ManifestObject | undefined> {
  const merged = (key: string): Record<string, unknown> => ({
    ...recordAt(document, 'metadata', key),
    ...recordAt(context.commonMetadata, key),
  });
  const annotations = merged('annotations');
  if ('helm.sh/hook' in annotations) return undefined;

  const apiVersion = stringAt(document, 'apiVersion') ?? '';
  const kind = { apiGroup: groupOf(apiVersion), kind: stringAt(document, 'kind') ?? '' };
  const name = stringAt(document, 'metadata', 'name') ?? '';
  const resource = isValidKind(kind) ? await context.answers.resource(apiVersion, kind.kind) : undefined;
  const namespace =
    resource?.namespaced === false
      ? undefined
      : (stringAt(document, 'metadata', 'namespace') ?? context.namespace);
  if (!isValidKind(kind) || !isValidName(name) || !isValidNamespace(namespace ?? 'none')) {
    throw new TraceFailure(
      'RenderFailed',
      'the manifest has an object with an invalid kind or name',
      'lasting',
    );
  }

  const labels = Object.entries(merged('labels')).filter(([key]) => !ORIGIN_LABELS.includes(key));
  const body = {
    ...recordAt(document),
    metadata: {
      ...recordAt(document, 'metadata'),
      namespace,
      annotations,
      labels: Object.fromEntries(labels),
    },
    ...(sameKind(kind, SECRET) && { data: secretData(document), stringData: undefined }),
  };
  const ref = { ...kind, namespace, name };
  return {
    ref,
    id: refId(ref),
    json: JSON.stringify(body, tidy),
    kept: stringAt(annotations, 'helm.sh/resource-policy')?.trim().toLowerCase() === 'keep',
    served: resource !== undefined,
  };
}

/** A chart may write `stringData` at first, and copy `data` from its own Secret afterwards. */
function secretData(secret: unknown): Record<string, string> {
  const bytes = (key: string, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(recordAt(secret, key)).map(([name, value]) => [
      name,
      Buffer.from(typeof value === 'string' ? value : JSON.stringify(value ?? undefined) || '', encoding),
    ]);
  return Object.fromEntries(
    [...bytes('data', 'base64'), ...bytes('stringData', 'utf8')].map(([name, value]) => {
      const isText = isUtf8(value) && !/[^\P{Cc}\t\r\n]/u.test(value.toString());
      return [name, value.toString(isText ? 'utf8' : 'hex')];
    }),
  );
}

/** Whether a block scalar keeps its last newline hangs on where in its file it stood. */
function tidy(_: string, value: unknown): unknown {
  if (typeof value !== 'string') return value ?? undefined;
  let end = value.length;
  while (value[end - 1] === '\n') end--;
  return value.slice(0, end);
}

function recordAt(value: unknown, ...path: readonly string[]): Readonly<Record<string, unknown>> {
  const found = field(value, ...path);
  return isRecord(found) ? found : {};
}
