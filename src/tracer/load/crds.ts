/** The `crds/` folders of a chart and its subcharts. Helm neither renders them nor lists them in a manifest. */
import { deflateSync } from 'node:zlib';
import { arrayAt, field, isRecord, stringAt, stringsAt } from '../../domain/json.js';
import { toJson } from '../../flux/go-yaml/read.js';
import { mergeValues, readValues, type Values } from '../../flux/values.js';

/** A chart, with as much of it as decides which of its subcharts are enabled. */
export interface CrdTree {
  readonly name: string;
  /** The files of its own `crds/`, deflated. */
  readonly files: readonly Buffer[];
  readonly defaults: Values;
  readonly dependencies: readonly unknown[];
  readonly subcharts: readonly CrdTree[];
}

export const CRD_TREE_FILE =
  /^(charts\/[^/_.][^/]*\/)*(crds\/.+\.(ya?ml|json)|(Chart|requirements|values)\.yaml)$/i;

/** `texts` are the files that match `CRD_TREE_FILE`, by their names in the chart. */
export function crdTreeOf(texts: ReadonlyMap<string, string>): CrdTree {
  const subchartsMatter = [...texts.keys()].some((name) => /^charts\/.*\/crds\//.test(name));
  const read = (folder: string): CrdTree => {
    const named = (pattern: RegExp): [string, string][] =>
      [...texts].filter(([name]) => name.startsWith(folder) && pattern.test(name.slice(folder.length)));
    const yaml = (name: string): Values =>
      subchartsMatter ? structuredClone(readValues(texts.get(folder + name) ?? '') ?? {}) : {};
    const metadata = { ...yaml('Chart.yaml'), ...yaml('requirements.yaml') };
    const subcharts = subchartsMatter ? named(/^charts\/[^/]+\/Chart\.yaml$/) : [];
    return {
      name: stringAt(metadata, 'name') ?? '',
      files: named(/^crds\//).map(([, text]) => deflateSync(text, { level: 1 })),
      defaults: yaml('values.yaml'),
      dependencies: arrayAt(metadata, 'dependencies'),
      subcharts: subcharts.map(([name]) => read(name.replace(/Chart\.yaml$/, ''))),
    };
  };
  return read('');
}

/** The chart's files, and those of the subcharts that these values enable. */
export function enabledCrdFiles(tree: CrdTree, values: unknown): Buffer[] {
  const all = withDefaults(tree, isRecord(values) ? values : {});
  const within = (chart: CrdTree, own: unknown): Buffer[] => [
    ...chart.files,
    ...subchartsOf(chart).flatMap(({ key, subchart, dependency }) =>
      isEnabled(dependency, own, field(all, 'tags')) ? within(subchart, field(own, key)) : [],
    ),
  ];
  return within(tree, all);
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

/** A file counts twice, as its CRDs are kept once it has been parsed. */
export function bytesOf({ files, defaults, subcharts }: CrdTree): number {
  const sizes = [...files.map(({ length }) => 2 * length), ...subcharts.map(bytesOf)];
  return sizes.reduce((sum, size) => sum + size, 4 * toJson(defaults).length);
}
