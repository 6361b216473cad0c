import { field, isRecord, stringAt } from '../domain/json.js';
import {
  describeRef,
  HELM_RELEASE,
  isValidKind,
  isValidName,
  isValidNamespace,
  kindId,
  refId,
  type Ref,
} from '../domain/refs.js';
import { MIB } from '../domain/trace/limits.js';
import { UsageError } from '../domain/usage-error.js';
import { readYaml } from '../flux/go-yaml/read.js';
import type { Dialect } from '../flux/go-yaml/scalars.js';
import { readResourceFile, type FileResource } from '../gates/resource-file.js';
import { groupOf } from '../tracer/load/api-request.js';
import type { Proposal } from '../tracer/load/proposal.js';

export const MAX_FILE_BYTES = 64 * MIB;

export interface FileRelease extends Proposal, FileObject, Pick<FileResource, 'complain'> {
  readonly apiVersion: string;
  readonly labels: Readonly<Record<string, string>>;
}

export interface FileObject {
  /** It has a namespace even if its kind turns out to have none. */
  readonly ref: Ref;
  readonly content: unknown;
}

export interface ReleaseFile {
  readonly releases: readonly FileRelease[];
  readonly objects: readonly FileObject[];
  /** What SOPS has encrypted. These are in neither of the other lists. */
  readonly encrypted: readonly FileObject[];
}

/** `given` is the namespace of `-n`. As in kubectl, a HelmRelease may not name another. */
interface Namespaces {
  readonly given?: string;
  readonly context: string;
}

const FIELDS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];
/** Whether the values of each are in base64. */
const DATA_FIELDS: Partial<Record<string, Record<string, boolean>>> = {
  Secret: { data: true, stringData: false },
  ConfigMap: { data: false, binaryData: true },
};

export function readReleaseFile(bytes: Uint8Array, fileName: string, namespaces: Namespaces): ReleaseFile {
  const file = readResourceFile(bytes, fileName, (document) => document, {
    maxBytes: MAX_FILE_BYTES,
    read: asGoReads,
  });
  if ('error' in file) throw new UsageError(file.error);
  const releases = new Map<string, FileRelease>();
  const objects: FileObject[] = [];
  const encrypted: FileObject[] = [];
  for (const resource of file.resources) {
    const { content, complain } = resource;
    const ref = refOf(content, namespaces.given ?? namespaces.context);
    if (isEncrypted(content)) encrypted.push({ ref, content });
    else if (isForeign(resource)) {
      // Such as a kustomization.yaml, which is never applied.
      if (field(content, 'metadata') === undefined || ref.apiGroup === 'kustomize.config.k8s.io') continue;
      const refusal = (...path: string[]): UsageError =>
        new UsageError(complain(path, `${path.join('.')}: is missing or not valid`));
      if (!isValidKind(ref)) throw refusal(isValidKind({ ...ref, apiGroup: '' }) ? 'apiVersion' : 'kind');
      if (!isValidName(ref.name)) throw refusal('metadata', 'name');
      if (!isValidNamespace(ref.namespace ?? '')) throw refusal('metadata', 'namespace');
      checkData(ref, resource);
      objects.push({ ref, content });
    } else if (releases.has(refId(ref)))
      throw new UsageError(complain(['metadata', 'name'], `a second HelmRelease is named ${ref.name}`));
    else releases.set(refId(ref), releaseOf(resource, namespaces));
  }
  if (releases.size + objects.length + encrypted.length === 0)
    throw new UsageError(`${fileName}: contains no HelmRelease, and no other Kubernetes object`);
  return { releases: [...releases.values()], objects, encrypted };
}

/**
 * Kustomize refuses a key that is repeated, as happens when a `---` is missing. Values are read as kubectl does: `yes`
 * is true, `0644` is octal, and a null stays, since it takes a default away.
 */
function asGoReads(text: string, parse: () => unknown[]): unknown[] {
  const maxBytes = (4 + Math.floor((2 * text.length) / MIB)) * MIB;
  const read = (dialect: Dialect): unknown[] | undefined => readYaml(text, dialect, 'the document', maxBytes);
  const strict = read('kustomize') ?? (parse(), undefined);
  const documents = strict && text.includes(HELM_RELEASE.apiGroup) ? read('helm') : strict;
  if (documents === undefined) throw new SyntaxError('Go cannot read it');
  return documents;
}

/** A generated Secret may hold a file that SOPS has encrypted, and `flux build` prints a placeholder for one. */
function isEncrypted(content: unknown): boolean {
  if (isRecord(field(content, 'sops'))) return true;
  const data =
    field(content, 'kind') === 'Secret' ? [field(content, 'data'), field(content, 'stringData')] : [];
  const values = data.flatMap((map) => (isRecord(map) ? Object.values(map) : [])).map(String);
  return values.some((value) =>
    /ENC\[AES256_GCM,|\*\*SOPS\*\*/.test(value + Buffer.from(value, 'base64').toString()),
  );
}

/** The API server would refuse it, and kustomize-controller then applies nothing of its Kustomization. */
function checkData(ref: Ref, { content, complain }: FileResource): void {
  for (const [part, isEncoded] of Object.entries(DATA_FIELDS[kindId(ref)] ?? {})) {
    const map = field(content, part);
    for (const [key, value] of Object.entries(isRecord(map) ? map : {})) {
      const text = value ?? '';
      if (typeof text === 'string' && (!isEncoded || isBase64(text.replace(/[\r\n]/g, '')))) continue;
      const cause = isEncoded ? 'is not base64' : 'must be a string, so it needs quotes';
      throw new UsageError(complain([part, key], `${part} of ${describeRef(ref)}: the value ${cause}`));
    }
  }
}

function isBase64(text: string): boolean {
  return text.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(text.replace(/==?$/, ''));
}

/** One typo must not make a release pass for another kind of object. */
function isForeign({ content }: FileResource): boolean {
  const kind = stringAt(content, 'kind') ?? HELM_RELEASE.kind;
  const apiVersion = stringAt(content, 'apiVersion') ?? HELM_RELEASE.apiGroup;
  return kind !== HELM_RELEASE.kind && !apiVersion.startsWith(HELM_RELEASE.apiGroup);
}

function refOf(content: unknown, fallback: string): Ref {
  return {
    apiGroup: groupOf(stringAt(content, 'apiVersion') ?? ''),
    kind: stringAt(content, 'kind') ?? '',
    namespace: stringAt(content, 'metadata', 'namespace') ?? fallback,
    name: stringAt(content, 'metadata', 'name') ?? '',
  };
}

function releaseOf({ content, complain }: FileResource, { given, context }: Namespaces): FileRelease {
  const refuse = (path: readonly string[], cause: string): UsageError =>
    new UsageError(complain(path, path.length > 0 ? `${path.join('.')}: ${cause}` : cause));
  if (!isRecord(content)) throw refuse([], 'is not a Kubernetes object');
  const ref = refOf(content, given ?? context);
  const { spec } = content;
  const apiVersion = stringAt(content, 'apiVersion') ?? '';
  const stray = Object.keys(content).find((key) => !FIELDS.includes(key));
  if (ref.kind !== HELM_RELEASE.kind) throw refuse(['kind'], `must be ${HELM_RELEASE.kind}`);
  if (stray !== undefined) throw refuse([stray], `is not a known field (known: ${FIELDS.join(', ')})`);
  if (ref.apiGroup !== HELM_RELEASE.apiGroup || !/\/v2(beta[12])?$/.test(apiVersion))
    throw refuse(['apiVersion'], `must be ${HELM_RELEASE.apiGroup}/v2`);
  if (!/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(ref.name))
    throw refuse(['metadata', 'name'], 'needs lower-case letters, digits, "-" and "."');
  const namespace = field(content, 'metadata', 'namespace') ?? '';
  if (typeof namespace !== 'string' || !isValidNamespace(ref.namespace ?? ''))
    throw refuse(['metadata', 'namespace'], 'needs lower-case letters, digits and "-"');
  if (given !== undefined && ref.namespace !== given)
    throw refuse(['metadata', 'namespace'], `is ${namespace}, and --namespace is ${given}`);
  if (!isRecord(spec) || isRecord(spec.chart) === isRecord(spec.chartRef))
    throw refuse(['spec'], 'needs exactly one of chart and chartRef');
  if (!isRecord(spec.values ?? {})) throw refuse(['spec', 'values'], 'must be a map');
  const notList = ['valuesFrom', 'postRenderers'].find((key) => !Array.isArray(spec[key] ?? []));
  if (notList !== undefined) throw refuse(['spec', notList], 'must be a list');

  const labels = field(content, 'metadata', 'labels');
  const texts = Object.entries(isRecord(labels) ? labels : {}).map(
    ([key, value]) => [key, String(value)] as const,
  );
  return { ref, content, apiVersion, spec, labels: Object.fromEntries(texts), complain };
}
