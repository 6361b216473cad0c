import { field, isRecord, stringAt } from '../domain/json.js';
import { HELM_RELEASE, isValidNamespace, refId, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { LIMITS } from '../gates/cluster-gate/limits.js';
import { readResourceFile, type FileResource } from '../gates/resource-file.js';
import { readYaml } from '../flux/go-yaml/read.js';
import type { Proposal } from '../tracer/load/proposal.js';
import { groupOf } from '../tracer/load/api-request.js';

export interface FileRelease extends Proposal, Pick<FileResource, 'complain'> {
  readonly apiVersion: string;
  readonly labels: Readonly<Record<string, string>>;
}

/** As in kubectl, `given` is that of `-n`, and a document may not name another. */
interface Namespaces {
  readonly given?: string;
  readonly context: string;
}

const FIELDS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];

/** The HelmReleases of a file, each with the other objects of that file. */
export function readReleaseFile(bytes: Uint8Array, fileName: string, namespaces: Namespaces): FileRelease[] {
  const file = readResourceFile(bytes, fileName, asKubectlReads);
  if ('error' in file) throw new UsageError(file.error);
  const fallback = namespaces.given ?? namespaces.context;
  const companions = new Map(
    file.resources.filter(isForeign).map(({ content }) => [refId(refOf(content, fallback)), content]),
  );
  const releases = new Map<string, FileRelease>();
  for (const resource of file.resources.filter((each) => !isForeign(each))) {
    const release = { ...releaseOf(resource, namespaces), companions };
    const { ref } = release;
    if (releases.has(refId(ref)))
      throw new UsageError(
        resource.complain(['metadata', 'name'], `a second HelmRelease is named ${ref.name}`),
      );
    releases.set(refId(ref), release);
  }
  if (releases.size === 0) throw new UsageError(`${fileName}: holds no HelmRelease`);
  return [...releases.values()];
}

/** To Go, `yes` is true and `0644` is octal. A null stays: in values, it takes a default away. */
function asKubectlReads(parsed: unknown, text: string): unknown {
  if (parsed === null) return null;
  const [content] = readYaml(text, 'helm', 'the file', 4 * LIMITS.fileBytes) ?? [];
  if (content === undefined) throw new SyntaxError('not for Go');
  return content;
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

function releaseOf(
  { content, complain }: FileResource,
  { given, context }: Namespaces,
): Omit<FileRelease, 'companions'> {
  const refuse = (path: readonly string[], cause: string): UsageError =>
    new UsageError(complain(path, path.length > 0 ? `${path.join('.')}: ${cause}` : cause));
  if (!isRecord(content)) throw refuse([], 'is no Kubernetes object');
  const ref = refOf(content, given ?? context);
  const { spec } = content;
  const apiVersion = stringAt(content, 'apiVersion') ?? '';
  const stray = Object.keys(content).find((key) => !FIELDS.includes(key));
  if (ref.kind !== HELM_RELEASE.kind) throw refuse(['kind'], `must be ${HELM_RELEASE.kind}`);
  if (stray !== undefined) throw refuse([stray], `is no known field (known: ${FIELDS.join(', ')})`);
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
  return { ref, apiVersion, spec, labels: Object.fromEntries(texts), complain };
}
