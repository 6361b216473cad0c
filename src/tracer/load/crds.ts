/** The CRDs in the `crds/` folders of a chart and its subcharts. Helm neither renders them nor lists them in a manifest. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { deflateSync } from 'node:zlib';
import { arrayAt, field, isRecord, stringAt, stringsAt } from '../../domain/json.js';
import { CRD, isValidKind, isValidName, type Kind } from '../../domain/refs.js';
import { TraceFailure, unlessPassing } from '../../domain/trace/failure.js';
import { splitDocuments, toJson } from '../../flux/go-yaml/read.js';
import { mergeValues, readValues, type Values } from '../../flux/values.js';
import { parseDocument } from '../render/documents.js';
import type { Workspace } from '../workspace.js';

export interface PackedCrd {
  readonly name: string;
  readonly defines: Kind;
  /** Its JSON, deflated: CRDs are large, and only a stale release needs more than their names. */
  readonly packed: Buffer;
}

/** A chart, with as much of it as decides which of its subcharts are enabled. */
export interface CrdTree {
  readonly name: string;
  /** Undefined stands for a document that cannot be read. */
  readonly crds: readonly (PackedCrd | undefined)[];
  readonly defaults: Values;
  readonly dependencies: readonly unknown[];
  readonly subcharts: readonly CrdTree[];
}

export const CRD_TREE_FILE =
  /^(charts\/[^/_.][^/]*\/)*(crds\/.+\.(ya?ml|json)|(Chart|requirements|values)\.yaml)$/i;

/** `files` are those that match `CRD_TREE_FILE`, by their names in the chart. */
export async function readCrdTree(files: ReadonlyMap<string, string>, space: Workspace): Promise<CrdTree> {
  const names = [...files.keys()];
  const subchartsMatter = names.some((name) => /^charts\/.*\/crds\//.test(name));
  const read = async (folder: string): Promise<CrdTree> => {
    const yaml = (name: string): Values =>
      subchartsMatter ? structuredClone(readValues(files.get(folder + name) ?? '') ?? {}) : {};
    const own = names.filter((name) => name.startsWith(folder)).map((name) => name.slice(folder.length));
    const crds: (PackedCrd | undefined)[] = [];
    for (const name of own.filter((each) => each.startsWith('crds/')))
      for (const text of splitDocuments(files.get(folder + name) ?? ''))
        crds.push(...(await crdsIn(text, space)));
    const subcharts: CrdTree[] = [];
    for (const name of own.filter((each) => subchartsMatter && /^charts\/[^/]+\/Chart\.yaml$/.test(each)))
      subcharts.push(await read(folder + name.replace(/Chart\.yaml$/, '')));
    const metadata = { ...yaml('Chart.yaml'), ...yaml('requirements.yaml') };
    const dependencies = arrayAt(metadata, 'dependencies');
    return {
      name: stringAt(metadata, 'name') ?? '',
      crds,
      defaults: yaml('values.yaml'),
      dependencies,
      subcharts,
    };
  };
  return read('');
}

/** Flux ignores any other kind there. */
async function crdsIn(text: string, space: Workspace): Promise<(PackedCrd | undefined)[]> {
  await nextTurn();
  const documents = await parseDocument(text, 'helm', space).catch(unlessPassing);
  if (documents === undefined) return [undefined];
  return documents
    .filter((document) => field(document, 'kind') === CRD.kind)
    .map((crd) => {
      const [name = '', apiGroup = '', kind = ''] = [
        ['metadata', 'name'],
        ['spec', 'group'],
        ['spec', 'names', 'kind'],
      ].map((path) => structuredClone(stringAt(crd, ...path)));
      const defines = { apiGroup, kind };
      return isValidName(name) && isValidKind(defines)
        ? { name, defines, packed: deflateSync(toJson(crd), { level: 1 }) }
        : undefined;
    });
}

/** The CRDs of the chart, and of the subcharts that these values enable. Of two with one name, the later is applied last. */
export function enabledCrds(tree: CrdTree, values: unknown): PackedCrd[] {
  const all = withDefaults(tree, isRecord(values) ? values : {});
  const within = (chart: CrdTree, own: unknown): (PackedCrd | undefined)[] => [
    ...chart.crds,
    ...subchartsOf(chart).flatMap(({ key, subchart, dependency }) =>
      isEnabled(dependency, own, field(all, 'tags')) ? within(subchart, field(own, key)) : [],
    ),
  ];
  const crds = within(tree, all);
  if (crds.every((crd) => crd !== undefined))
    return [...new Map(crds.map((crd) => [crd.name, crd])).values()];
  throw new TraceFailure(
    'ChartUnavailable',
    "a file in the chart's crds/ is invalid or too large",
    'lasting',
  );
}

/** `key` is where the subchart's values are. A subchart may be listed under several aliases, or not at all. */
function subchartsOf({
  subcharts,
  dependencies,
}: CrdTree): { key: string; subchart: CrdTree; dependency: unknown }[] {
  return subcharts.flatMap((subchart) => {
    const listed = dependencies.filter((dependency) => field(dependency, 'name') === subchart.name);
    return (listed.length > 0 ? listed : [undefined]).map((dependency) => ({
      key: stringAt(dependency, 'alias') ?? subchart.name,
      subchart,
      dependency,
    }));
  });
}

function withDefaults(chart: CrdTree, given: Values): Values {
  const values = mergeValues(chart.defaults, given);
  const parts = subchartsOf(chart).map(({ key, subchart }): [string, Values] => {
    const own = field(values, key);
    return [
      key,
      withDefaults(subchart, mergeValues(isRecord(own) ? own : {}, { global: values.global ?? {} })),
    ];
  });
  return { ...values, ...Object.fromEntries(parts) };
}

/** The first condition that is a boolean decides. Without one, the tags do. */
function isEnabled(dependency: unknown, values: unknown, tags: unknown): boolean {
  const paths = (stringAt(dependency, 'condition') ?? '').trim().split(',');
  const condition = paths
    .map((path) => field(values, ...path.split('.')))
    .find((each) => typeof each === 'boolean');
  const tagged = stringsAt(dependency, 'tags').map((tag) => field(tags, tag));
  return condition ?? (tagged.includes(true) || !tagged.includes(false));
}

export function bytesOf({ crds, defaults, subcharts }: CrdTree): number {
  const sizes = [...crds.map((crd) => crd?.packed.length ?? 0), ...subcharts.map(bytesOf)];
  return sizes.reduce((sum, size) => sum + size, 4 * toJson(defaults).length);
}
