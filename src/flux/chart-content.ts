/**
 * Tells whether a chart is the one that Helm stored. A dry run prints the chart as Helm would store it, so both sides
 * have been through Helm's own parsing, and have the values of their subcharts filled in.
 */
import { createHash } from 'node:crypto';
import { arrayAt, field, isRecord, stringAt } from '../domain/json.js';
import { INTEGER_TEMPLATE } from './integers.js';

/** Digests of what Helm stores of a chart, which is all but its subcharts. Each goes by the name of its file. */
export interface ChartContent {
  readonly files: ReadonlyMap<string, string>;
  /** What Helm has parsed, and stores in a form that may depend on its version. */
  readonly parsed: ReadonlyMap<string, string>;
}

/** We edit the first, and Helm files a subchart's signature under its parent. */
const NOT_COMPARED = /^(requirements\.(yaml|lock)|charts\/.*)$/;
const EMPTY = digestOf('');

/** `chart` is the field of that name in a Helm release. */
export function contentOf(chart: unknown): ChartContent {
  const schema = { name: 'values.schema.json', data: field(chart, 'schema') };
  const files = [...arrayAt(chart, 'templates'), ...arrayAt(chart, 'files'), schema]
    .map((file) => [stringAt(file, 'name') ?? '', digestOf(stringAt(file, 'data') ?? '')] as const)
    .filter(([name]) => !NOT_COMPARED.test(name) && name !== INTEGER_TEMPLATE.path);
  const metadata = field(chart, 'metadata');
  const parsed: [string, unknown][] = [
    ['values.yaml', field(chart, 'values')],
    ['Chart.yaml', { ...(isRecord(metadata) && metadata), dependencies: undefined }],
    ['Chart.lock', field(chart, 'lock', 'digest')],
    ...arrayAt(metadata, 'dependencies').map((each): [string, unknown] => [
      `charts/${stringAt(each, 'name') ?? ''}`,
      field(each, 'version'),
    ]),
  ];
  return {
    files: new Map(files),
    parsed: new Map(parsed.map(([name, value]) => [name, digestOf(JSON.stringify([withoutNulls(value)]))])),
  };
}

/** The templates and files that differ. An empty one is as good as none: to Helm, a link is one. */
export function changedFiles(stored: ChartContent, rendered: ChartContent): string[] {
  return [...new Set([...stored.files.keys(), ...rendered.files.keys()])]
    .filter((name) => (stored.files.get(name) ?? EMPTY) !== (rendered.files.get(name) ?? EMPTY))
    .sort();
}

/** Flux also stores the dependencies that a chart lists and lacks, so one that only `stored` has is no difference. */
export function changedSettings(stored: ChartContent, rendered: ChartContent): string[] {
  return [...rendered.parsed].flatMap(([name, digest]) => (stored.parsed.get(name) === digest ? [] : name));
}

/** Helm's versions differ in which nulls they keep, and so in which maps end up empty. */
function withoutNulls(value: unknown): unknown {
  if (!isRecord(value)) return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, withoutNulls(item)] as const)
    .filter(([, item]) => item !== undefined);
  return entries.length === 0 ? undefined : Object.fromEntries(entries);
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}
