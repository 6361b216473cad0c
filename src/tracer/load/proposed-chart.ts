/** The chart that Flux would use for a proposal. It comes from disk, from source-controller or, if the user asks, from its repository. */
import { isDeepStrictEqual } from 'node:util';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { arrayAt, field, numberAt, stringAt, stringsAt } from '../../domain/json.js';
import { refTo, type KubeObject } from '../../domain/objects.js';
import { describeRef, type Ref } from '../../domain/refs.js';
import { oneLine } from '../../domain/text.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { prepareChart } from './chart.js';
import type { ChartSources } from './deployed-chart.js';
import { download } from './download.js';
import { artifactOf, buildOf, sourceOf, versionInFlux, type Artifact } from './source.js';
import type { Ports } from '../ports.js';
import { sourceRefOf, type Proposal } from './proposal.js';

export interface ProposedChart {
  readonly path: string;
  readonly name: string;
  /** As Flux would store it. */
  readonly version: string;
  readonly notes: readonly string[];
}

interface Fetched {
  readonly ref: Ref;
  readonly artifact: Artifact;
}

/** An object as it is, and as it would be with the file applied. Resolves to undefined if the file does not have it. */
export type ReadApplied = (
  ref: Ref,
) => Promise<{ readonly before: unknown; readonly after: unknown } | undefined>;

const SOURCES = 'source.toolkit.fluxcd.io';
const HELM_CHART = { apiGroup: SOURCES, kind: 'HelmChart' };
/** The fields of a source that say what it fetches. */
const ADDRESS = ['url', 'ref', 'endpoint', 'bucketName', 'chart', 'version', 'sourceRef', 'valuesFiles'];

/** `given` is a chart on disk, and `deployed` is the version that the release has now. */
export async function proposedChart(
  proposal: Proposal,
  settings: HelmSettings,
  sources: ChartSources,
  readApplied: ReadApplied,
  given: string | undefined,
  deployed: string | undefined,
): Promise<ProposedChart> {
  const { space } = sources;
  const { path, build, isBuilt } =
    given === undefined ? await fetchChart(proposal, settings, sources, readApplied) : { path: given };
  const { name, version: own } = await prepareChart(path, '0.0.0', space);
  const isAsDeployed = given !== undefined && deployed?.startsWith(versionInFlux(own, '', settings)) === true;
  const notes =
    !isBuilt && stringsAt(proposal.spec, 'chart', 'spec', 'valuesFiles').length > 0
      ? ["chart.spec.valuesFiles are ignored with --chart and --pull: the chart's own values.yaml is used"]
      : [];
  const version = isAsDeployed ? deployed : versionInFlux(own, build, settings);
  return { path, name, version, notes };
}

/** `isBuilt`: source-controller has made the archive. `build` is what Flux adds to the chart's version. */
async function fetchChart(
  proposal: Proposal,
  settings: HelmSettings,
  { hub, inCluster, space }: ChartSources,
  readApplied: ReadApplied,
): Promise<{ path: string; build?: string; isBuilt?: boolean }> {
  const template = field(proposal.spec, 'chart', 'spec');
  const ref =
    template === undefined ? sourceOf(settings) : sourceRefOf(proposal.spec, proposal.ref.namespace);
  const { before, after } = (await readApplied(ref)) ?? {};
  const edited = ADDRESS.find(
    (key) => !isDeepStrictEqual(field(before, 'spec', key), field(after, 'spec', key)),
  );
  const found =
    before !== undefined && edited !== undefined
      ? `the chart of ${describeRef(ref)} with the file's spec.${edited}`
      : await (template === undefined || ref.kind === 'OCIRepository'
          ? fromSource(ref, hub)
          : fromTemplate(template, ref, proposal, hub));
  if (typeof found !== 'string') {
    const { artifact } = found;
    return {
      path: await download(artifact, inCluster, hub, space),
      build: buildOf(found.ref, artifact),
      isBuilt: true,
    };
  }

  const specOf = async (source: Ref): Promise<unknown> =>
    field((await readApplied(source))?.after ?? (await read(source, hub)), 'spec');
  const pulled = await proposal.pull?.(ref, template, specOf);
  if (pulled)
    return {
      path: pulled.path,
      build: ref.kind === 'OCIRepository' ? pulled.digest?.slice(0, 12) : undefined,
    };
  const remedy = proposal.pull
    ? '--pull needs a HelmRepository or an OCIRepository, so pass the chart as --chart'
    : 'add --pull, or pass the chart as --chart';
  throw new TraceFailure(
    'ChartUnavailable',
    `Flux has not fetched ${oneLine(found, 400)}; ${remedy}`,
    'lasting',
  );
}

/** This and `fromTemplate` resolve to a description of the chart if Flux does not have it. */
async function fromSource(ref: Ref, ports: Ports): Promise<Fetched | string> {
  const source = await read(ref, ports);
  const artifact = source && currentArtifact(source);
  if (artifact) return { ref, artifact };
  return `the chart of ${describeRef(ref)}, which ${source ? 'is not Ready' : 'is not in the cluster'}`;
}

/** Flux makes a HelmChart of `spec.chart`. Any that asks for the same chart will do, even another release's. */
async function fromTemplate(
  template: unknown,
  repository: Ref,
  proposal: Proposal,
  ports: Ports,
): Promise<Fetched | string> {
  const { namespace } = repository;
  const versionOf = (spec: unknown): string => stringAt(spec, 'version') ?? '*';
  const chartOf = (spec: unknown): unknown[] => [
    ...[['chart'], ['sourceRef', 'kind'], ['sourceRef', 'name']].map((path) => stringAt(spec, ...path)),
    stringsAt(spec, 'valuesFiles'),
    stringAt(spec, 'reconcileStrategy') ?? 'ChartVersion',
  ];
  const fetchedBy = (chart: KubeObject): Fetched[] => {
    const artifact = currentArtifact(chart);
    const isWanted =
      isDeepStrictEqual(chartOf(chart.spec), chartOf(template)) &&
      [versionOf(chart.spec), artifact?.revision].includes(versionOf(template));
    return artifact && isWanted ? [{ ref: refTo(HELM_CHART, chart), artifact }] : [];
  };
  const own = await read(
    { ...HELM_CHART, namespace, name: `${proposal.ref.namespace ?? ''}-${proposal.ref.name}` },
    ports,
  );
  const [ownFetched] = own ? fetchedBy(own) : [];
  if (ownFetched) return ownFetched;
  const all = await ports.read((reader) => reader.list({ ...HELM_CHART, namespace }, 'full'));
  const [fetched] = all.state === 'present' ? all.items.flatMap(fetchedBy) : [];
  if (fetched) return fetched;
  const files = stringsAt(template, 'valuesFiles').length > 0 ? ' with these valuesFiles' : '';
  return `version ${versionOf(template)} of the chart ${stringAt(template, 'chart') ?? ''}${files} from ${describeRef(repository)}`;
}

async function read(ref: Ref, ports: Ports): Promise<KubeObject | undefined> {
  const answer = await ports.read((reader) => reader.get(ref, 'full'));
  if (answer.state === 'unknown') throw new TraceFailure(answer.reason, answer.message);
  return answer.state === 'present' ? answer.object : undefined;
}

/** A source that has failed to fetch what its spec asks for still has the artifact of the spec before. */
function currentArtifact(source: KubeObject): Artifact | undefined {
  const { generation } = source.metadata;
  const isBehind = (numberAt(source, 'status', 'observedGeneration') ?? generation) !== generation;
  const hasFailed = arrayAt(source, 'status', 'conditions').some(
    (condition) => field(condition, 'type') === 'Ready' && field(condition, 'status') === 'False',
  );
  return isBehind || hasFailed ? undefined : artifactOf(source);
}
