/** Tells whether an artifact holds the chart that Helm stored. Where it cannot be sure, it finds no difference. */
import { createHash } from 'node:crypto';
import { arrayAt, field, isRecord, stringAt } from '../domain/json.js';

/** What Helm stores of a chart, which is all but its subcharts. */
export interface ChartContent {
  /** The digest of each template and file, by its name. */
  readonly files: ReadonlyMap<string, string>;
  readonly metadata: unknown;
  /** Unset if they cannot be read. */
  readonly values: unknown;
  readonly lock?: string;
}

/** What Helm parses, and so does not store as it was written. */
const PARSED = /^(Chart\.(yaml|lock)|requirements\.(yaml|lock)|values\.yaml|charts\/.*)$/;
const BOM = Buffer.from('\ufeff');
const EMPTY = digestOf(Buffer.alloc(0));
const METADATA = ['appVersion', 'kubeVersion', 'description', 'type', 'home', 'icon', 'annotations'];

export function isStoredAsWritten(name: string): boolean {
  return !PARSED.test(name);
}

/** Helm drops a byte order mark. */
export function digestOf(data: Buffer): string {
  return createHash('sha256')
    .update(data.subarray(data.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0))
    .digest('base64');
}

export function storedContent(chart: unknown): ChartContent {
  const schema = { name: 'values.schema.json', data: field(chart, 'schema') };
  const files = [...arrayAt(chart, 'templates'), ...arrayAt(chart, 'files'), schema]
    .map((file) => [stringAt(file, 'name') ?? '', stringAt(file, 'data') ?? ''] as const)
    .filter(([name]) => isStoredAsWritten(name))
    .map(([name, data]) => [name, digestOf(Buffer.from(data, 'base64'))] as const);
  return {
    files: new Map(files),
    metadata: field(chart, 'metadata'),
    values: field(chart, 'values') ?? {},
    lock: stringAt(chart, 'lock', 'digest'),
  };
}

/** The templates and files that differ. An empty one is as good as none: to Helm, a link is one. */
export function changedFiles(stored: ChartContent, artifact: ChartContent): string[] {
  return [...new Set([...stored.files.keys(), ...artifact.files.keys()])]
    .filter((name) => (stored.files.get(name) ?? EMPTY) !== (artifact.files.get(name) ?? EMPTY))
    .sort();
}

export function changedMetadata(stored: ChartContent, artifact: ChartContent): boolean {
  const versions = new Map(dependenciesOf(artifact).map((each) => [nameOf(each), field(each, 'version')]));
  return (
    METADATA.some((key) => !sameText(field(stored.metadata, key), field(artifact.metadata, key))) ||
    // Helm stores only the dependencies that were enabled. An old chart lists them in another file.
    (versions.size > 0 &&
      dependenciesOf(stored).some((each) => !sameText(field(each, 'version'), versions.get(nameOf(each)))))
  );
}

/** Helm stores a chart's values with those of its subcharts, and with what it imports from them, filled in. */
export function changedValues(
  stored: ChartContent,
  artifact: ChartContent,
  subcharts: readonly string[],
): boolean {
  const { values } = artifact;
  if (!isRecord(values) || !isRecord(stored.values)) return false;
  const dependencies = dependenciesOf(stored);
  const imports = dependencies.some((each) => arrayAt(each, 'import-values').length > 0);
  const filledIn = new Set([...subcharts, ...dependencies.map(nameOf)]);
  return Object.keys({ ...values, ...stored.values }).some((key) => {
    const [own, kept] = [field(values, key), field(stored.values, key)];
    // A subchart's part also gets the globals, over any that it had.
    if (filledIn.has(key)) return !covers(kept, isRecord(own) ? { ...own, global: null } : own);
    return !covers(kept, own) || (!imports && !covers(own, kept));
  });
}

/** Whether `whole` has all that `part` sets. */
function covers(whole: unknown, part: unknown): boolean {
  if (part === undefined || part === null) return true;
  if (isRecord(part)) return Object.entries(part).every(([key, item]) => covers(field(whole, key), item));
  if (!Array.isArray(part))
    return (
      whole === (typeof part === 'bigint' ? Number(part) : part) ||
      (typeof whole === 'bigint' && Number(whole) === part)
    );
  return (
    Array.isArray(whole) &&
    whole.length === part.length &&
    part.every((item, index) => covers(whole[index], item))
  );
}

/** Helm tidies the spaces in such a field, and makes a text of a number in a way of its own. */
function sameText(stored: unknown, written: unknown): boolean {
  if (isRecord(stored) || isRecord(written)) {
    const keys = [stored, written].flatMap((side) => (isRecord(side) ? Object.keys(side) : []));
    return keys.every((key) => sameText(field(stored, key), field(written, key)));
  }
  const visible = (text: unknown): string =>
    typeof text === 'string' ? text.replace(/[\s\p{C}]/gu, '') : '';
  return typeof (written ?? '') !== 'string' || visible(stored) === visible(written);
}

function dependenciesOf({ metadata }: ChartContent): readonly unknown[] {
  return arrayAt(metadata, 'dependencies');
}

function nameOf(dependency: unknown): string {
  return stringAt(dependency, 'alias') ?? stringAt(dependency, 'name') ?? '';
}
