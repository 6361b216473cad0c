import { isUtf8 } from 'node:buffer';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import {
  CRD,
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
import { groupOf } from '../load/api-request.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { HelmVersion } from '../../flux/helm-version.js';

export interface ManifestObject {
  readonly ref: Ref;
  readonly id: string;
  /**
   * For comparing: without what makes no difference to the cluster, and with a Secret's `data` decoded where it is
   * text. Text is compact, and compares at once.
   */
  readonly json: string;
  /** The JSON that Flux's Helm sends to the API server. */
  readonly applied: string;
  /** It asks Helm to leave it in place when the chart no longer renders it. Only the live object's annotation decides. */
  readonly kept: boolean;
  readonly served: boolean;
  /** Unset if the chart leaves the namespace to Helm. */
  readonly declaredNamespace?: string;
  /** Unset if the kind is not served at the object's version. */
  readonly resource?: { readonly apiVersion: string; readonly plural: string; readonly namespaced: boolean };
}

export type Manifest = readonly ManifestObject[];

/** Its `id` need not be unique. One with only a `generateName` has that for a name, followed by `*`. */
export interface Hook extends ManifestObject {
  readonly events: readonly string[];
}

export interface Render {
  readonly objects: Manifest;
  readonly hooks: readonly Hook[];
  /** The Helm that stored the revision, if it is not installed and the one that stood in may render differently. */
  readonly missingHelm?: HelmVersion;
  /** The files in which the source's chart differs from the deployed one of the same version. Another Helm may see more. */
  readonly chartChanged?: string;
  /** Why a hook is left out, or is not post-rendered. The objects are known all the same, but the upgrade is not. */
  readonly hookFault?: string;
}

export interface ManifestContext {
  /** Those of the Helm release. */
  readonly name: string;
  readonly namespace: string;
  readonly answers: Pick<Answers, 'resource'>;
  /** Set if Flux has yet to put its metadata on the documents. */
  readonly flux?: Pick<HelmSettings, 'origin' | 'commonMetadata'>;
}

export const ORIGIN_NAME = `${HELM_RELEASE.apiGroup}/name`;
const ORIGIN_NAMESPACE = `${HELM_RELEASE.apiGroup}/namespace`;
/** Helm puts it on what it hands to a post-renderer, and takes it off again. */
const HELM_FILE = 'postrenderer.helm.sh/postrender-filename';
export const RESOURCE_POLICY = 'helm.sh/resource-policy';
const HOOK = 'helm.sh/hook';
/** Helm drops a hook that names any other. */
const HOOK_EVENT = /^((pre|post)-(install|delete|upgrade|rollback)|test)$/;

/** A comparison asks for a body once for each field. It is not kept longer, as it is several times the size of its text. */
const bodies = new WeakMap<ManifestObject, WeakRef<object>>();

export function bodyOf(object: ManifestObject): unknown {
  const body = bodies.get(object)?.deref() ?? parseJson(object.json);
  if (isRecord(body)) bodies.set(object, new WeakRef(body));
  return body;
}

export function originLabels({ name, namespace }: HelmSettings['origin']): Record<string, string> {
  return { [ORIGIN_NAME]: name, [ORIGIN_NAMESPACE]: namespace };
}

export function isHook(document: unknown): boolean {
  return HOOK in recordAt(document, 'metadata', 'annotations');
}

export function isDeletedAt(
  moment: 'before-hook-creation' | 'hook-succeeded',
  hook: ManifestObject,
): boolean {
  const policies =
    stringAt(bodyOf(hook), 'metadata', 'annotations', `${HOOK}-delete-policy`) ?? 'before-hook-creation';
  return (
    !sameKind(hook.ref, CRD) && policies.split(',').some((policy) => policy.trim().toLowerCase() === moment)
  );
}

/** Resolves to undefined for what Helm would drop. */
export async function readObject(
  document: unknown,
  context: ManifestContext,
): Promise<ManifestObject | Hook | undefined> {
  const { flux } = context;
  const merged = (key: string): Record<string, unknown> => ({
    // Helm sends a label or an annotation without a value as an empty one.
    ...Object.fromEntries(
      Object.entries(recordAt(document, 'metadata', key)).map(([name, value]) => [name, value ?? '']),
    ),
    ...recordAt(flux?.commonMetadata, key),
  });
  const annotations = { ...merged('annotations'), [HELM_FILE]: undefined };
  const labels = {
    ...merged('labels'),
    ...(flux && originLabels(flux.origin)),
  };
  const events = HOOK in annotations ? eventsOf(stringAt(annotations, HOOK) ?? '') : undefined;
  if (events?.every((event) => HOOK_EVENT.test(event)) === false) return undefined;

  const apiVersion = stringAt(document, 'apiVersion') ?? '';
  const kind = { apiGroup: groupOf(apiVersion), kind: stringAt(document, 'kind') ?? '' };
  const name =
    stringAt(document, 'metadata', 'name') ??
    (events ? `${stringAt(document, 'metadata', 'generateName') ?? ''}*` : '');
  const served = isValidKind(kind) ? await context.answers.resource(apiVersion, kind.kind) : undefined;
  const namespace =
    served?.namespaced === false
      ? undefined
      : (stringAt(document, 'metadata', 'namespace') ?? context.namespace);
  const isValid = isValidKind(kind) && isValidName(name) && isValidNamespace(namespace ?? 'none');
  if (!isValid && !events) {
    throw new TraceFailure(
      'RenderFailed',
      'the manifest has an object with an invalid kind or name',
      'lasting',
    );
  }

  const withMetadata = (metadata: object): object => ({
    ...recordAt(document),
    metadata: { ...recordAt(document, 'metadata'), namespace, ...metadata },
  });
  // Flux puts the same origin on every object, so leaving it out on both sides is as good as comparing it.
  const ownLabels = { ...labels, [ORIGIN_NAME]: undefined, [ORIGIN_NAMESPACE]: undefined };
  const compared = {
    ...withMetadata({ annotations, labels: ownLabels }),
    ...(sameKind(kind, SECRET) && { data: secretData(document), stringData: undefined }),
  };
  // Helm does not mark a hook as the release's.
  const applied = withMetadata(
    events
      ? { annotations, labels }
      : {
          annotations: {
            ...annotations,
            'meta.helm.sh/release-name': context.name,
            'meta.helm.sh/release-namespace': context.namespace,
          },
          labels: { ...labels, 'app.kubernetes.io/managed-by': 'Helm' },
        },
  );
  // A ref is published, so it takes no text that could not be a name.
  const ref = isValid ? { ...kind, namespace, name } : { apiGroup: '', kind: 'Hook', name: '*' };
  // A copy, as a slice of the manifest would keep all of it in memory.
  return structuredClone({
    ref,
    id: refId(ref),
    json: JSON.stringify(compared, tidy),
    applied: toJson(applied),
    kept: stringAt(annotations, RESOURCE_POLICY) === 'keep',
    declaredNamespace: stringAt(document, 'metadata', 'namespace'),
    served: served !== undefined,
    resource: served && { apiVersion, plural: served.plural, namespaced: served.namespaced },
    ...(events && { events }),
  });
}

function eventsOf(annotation: string): string[] {
  return annotation.split(',').map((event) =>
    event
      .trim()
      .toLowerCase()
      .replace(/^test-success$/, 'test'),
  );
}

/** A chart may write `stringData` at first, and copy `data` from its own Secret afterwards. */
function secretData(secret: unknown): Record<string, string> {
  const bytes = (key: string, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(recordAt(secret, key)).map(([name, value]) => [
      name,
      Buffer.from(typeof value === 'string' ? value : value === null ? '' : toJson(value), encoding),
    ]);
  return Object.fromEntries(
    [...bytes('data', 'base64'), ...bytes('stringData', 'utf8')].map(([name, value]) => {
      const isText = isUtf8(value) && !/[^\P{Cc}\t\r\n]/u.test(value.toString());
      return [name, value.toString(isText ? 'utf8' : 'hex')];
    }),
  );
}

/** Helm trims the blank lines at the end of a document, and Flux sorts its keys. So several trailing newlines count as one. */
function tidy(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value !== 'string') return value ?? undefined;
  let end = value.length;
  while (value.endsWith('\n\n', end)) end--;
  return value.slice(0, end);
}

function recordAt(value: unknown, ...path: readonly string[]): Readonly<Record<string, unknown>> {
  const found = field(value, ...path);
  return isRecord(found) ? found : {};
}
