/** The chart that Flux would use for a proposal. Only what source-controller has fetched can be had from the cluster. */
import { isDeepStrictEqual } from 'node:util';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { arrayAt, field, numberAt, stringAt, stringsAt } from '../../domain/json.js';
import { refTo, type KubeObject } from '../../domain/objects.js';
import { contains } from '../../domain/paths.js';
import { describeRef, refId, type Ref } from '../../domain/refs.js';
import { oneLine } from '../../domain/text.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { prepareChart } from './chart.js';
import type { ChartContent } from '../../flux/chart-content.js';
import type { ChartSources } from './deployed-chart.js';
import { download } from './download.js';
import { artifactOf, buildOf, sourceOf, type Artifact } from './source.js';
import type { Ports } from '../ports.js';
import { Workspace } from '../workspace.js';
import type { Proposal } from './proposal.js';

export interface ProposedChart {
  readonly path: string;
  readonly name: string;
  /** As Flux would store it. */
  readonly version: string;
  readonly content: ChartContent;
  readonly subcharts: readonly string[];
  readonly notes: readonly string[];
}

interface Fetched {
  readonly ref: Ref;
  readonly artifact: Artifact;
}

const SOURCES = 'source.toolkit.fluxcd.io';
const HELM_CHART = { apiGroup: SOURCES, kind: 'HelmChart' };
/** The fields of a source that say what it fetches. */
const ADDRESS = ['url', 'ref', 'endpoint', 'bucketName', 'chart', 'version', 'sourceRef', 'valuesFiles'];

/** `given` is a chart on disk, and `deployed` is the version that the release has now. */
export async function proposedChart(
  proposal: Proposal,
  settings: HelmSettings,
  { hub: ports, inCluster, space }: ChartSources,
  given: string | undefined,
  deployed: string | undefined,
): Promise<ProposedChart> {
  const template = field(proposal.spec, 'chart', 'spec');
  let [path, build]: (string | undefined)[] = [given];
  if (path === undefined) {
    const { ref, artifact } = await (template === undefined
      ? fromSource(sourceOf(settings), proposal, ports)
      : fromTemplate(template, proposal, ports));
    [path, build] = [await download(artifact, inCluster, ports, space), buildOf(ref, artifact)];
  }

  // In a folder of its own, as the trace unpacks the chart again once it has the version.
  const {
    name,
    version: own,
    content,
    subcharts,
  } = await Workspace.use(space.limits, space.signal, (scratch) => prepareChart(path, '0.0.0', scratch));
  const bare = own.replace(/\+.*/, '');
  const isAsDeployed = given !== undefined && deployed?.startsWith(`${bare}+`) === true;
  const notes = [
    given !== undefined &&
      stringsAt(template, 'valuesFiles').length > 0 &&
      'chart.spec.valuesFiles are not merged into --chart, which has its own values.yaml',
    content.files.has('values.schema.json') &&
      "the values were not checked against the chart's values.schema.json",
  ].filter((note) => note !== false);
  const version = isAsDeployed ? deployed : build === undefined ? own : `${bare}+${build}`;
  return { path, name, version, content, subcharts: subcharts.names, notes };
}

async function fromSource(ref: Ref, proposal: Proposal, ports: Ports): Promise<Fetched> {
  const source = await unedited(ref, proposal, ports);
  const artifact = source && currentArtifact(source);
  if (artifact) return { ref, artifact };
  throw notFetched(
    `the chart of ${describeRef(ref)}, which ${source ? 'is not Ready' : 'is not in the cluster'}`,
  );
}

/** Flux makes a HelmChart of `spec.chart`. Any that asks for the same will do, as that of another release. */
async function fromTemplate(template: unknown, proposal: Proposal, ports: Ports): Promise<Fetched> {
  const [kind = '', name = '', namespace = proposal.ref.namespace] = ['kind', 'name', 'namespace'].map(
    (key) => stringAt(template, 'sourceRef', key),
  );
  const repository = { apiGroup: SOURCES, kind, namespace, name };
  if (proposal.companions.has(refId(repository))) await unedited(repository, proposal, ports);

  const versionOf = (spec: unknown): string => stringAt(spec, 'version') ?? '*';
  const addressOf = (spec: unknown): unknown[] => [
    ...[['chart'], ['sourceRef', 'kind'], ['sourceRef', 'name']].map((path) => stringAt(spec, ...path)),
    stringsAt(spec, 'valuesFiles'),
    stringAt(spec, 'reconcileStrategy') ?? 'ChartVersion',
  ];
  const fetchedBy = (chart: KubeObject): Fetched[] => {
    const artifact = currentArtifact(chart);
    const isWanted =
      isDeepStrictEqual(addressOf(chart.spec), addressOf(template)) &&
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
  throw notFetched(
    `version ${versionOf(template)} of the chart ${stringAt(template, 'chart') ?? ''}${files} from ${describeRef(repository)}`,
  );
}

/** The cluster's source, unless the file points it at something else. */
async function unedited(ref: Ref, { companions }: Proposal, ports: Ports): Promise<KubeObject | undefined> {
  const live = await read(ref, ports);
  const edited = ADDRESS.find(
    (key) => !contains(field(live, 'spec', key), field(companions.get(refId(ref)), 'spec', key)),
  );
  if (live && edited) throw notFetched(`the chart of ${describeRef(ref)} with the file's spec.${edited}`);
  return live;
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

function notFetched(what: string): TraceFailure {
  const message = `Flux has not fetched ${oneLine(what, 400)}; get it with helm pull or git, and pass it as --chart`;
  return new TraceFailure('ChartUnavailable', message, 'lasting');
}
