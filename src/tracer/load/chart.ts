import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { isMap, isSeq, parseDocument } from 'yaml';
import { stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { MIB } from '../../domain/trace/limits.js';
import { INTEGER_TEMPLATE } from '../../flux/integers.js';
import { readValues } from '../../flux/values.js';
import type { Workspace } from '../workspace.js';
import { pack, unpack, type ChartFile } from './archive.js';
import { filesInFolder } from './chart-folder.js';
import { CRD_TREE_FILE, crdTreeOf, type CrdTree } from './crds.js';
import { Vocabulary } from './vocabulary.js';

/** All that a trace needs to know of a chart. Apart from the version, it is the same for every release. */
export interface PreparedChart {
  /** What to give helm. */
  readonly archive: Buffer;
  /** As Chart.yaml had them. */
  readonly name: string;
  readonly version: string;
  readonly vocabulary: Vocabulary;
  readonly crds: CrdTree;
  /** A digest of the files of its subcharts, if it has any. */
  readonly subcharts?: string;
}

const MAX_METADATA_BYTES = MIB / 8;
const METADATA = ['Chart.yaml', 'requirements.yaml'];
const OWN_SUBCHART = /^charts\/[^/_.][^/]*\/Chart\.yaml$/;
/** Packaging the same chart again changes the times in it. */
const LOCK = /(^|\/)(Chart|requirements)\.lock$/;

/** Reads an archive or a folder once, and packs it with the version that Flux gave the chart when it rendered it. */
export async function prepareChart(
  path: string,
  deployedVersion: string,
  { limits }: Pick<Workspace, 'limits'>,
): Promise<PreparedChart> {
  const source = (await stat(path)).isDirectory() ? filesInFolder(path) : await readFile(path);
  const vocabulary = new Vocabulary();
  /** The files that name the chart and its subcharts, and decide which CRDs Helm installs. */
  const texts = new Map<string, string>();
  const ofSubcharts: string[] = [];
  async function* scanned(): AsyncGenerator<ChartFile> {
    for await (const [name, data] of unpack(source, limits)) {
      const text = data.toString();
      // Any file may be a template, through `tpl`.
      if (/(^|\/)values\.yaml$/.test(name)) vocabulary.addValues(text);
      else vocabulary.addTemplate(text);
      if (CRD_TREE_FILE.test(name)) texts.set(name, text);
      if (name.startsWith('charts/') && !LOCK.test(name)) ofSubcharts.push(`${name}\0${digestOf(data)}`);
      if (!METADATA.includes(name)) yield [name, data];
    }
    yield [INTEGER_TEMPLATE.path, Buffer.from(INTEGER_TEMPLATE.text)];
  }
  const body = await pack(scanned());

  const names = [...texts]
    .filter(([name]) => OWN_SUBCHART.test(name))
    .map(([, text]) => stringAt(readValues(text), 'name'));
  const { edited, ...identity } = editMetadata(texts, deployedVersion, names);
  return {
    // A copy, as a slice of a file would keep all of it in memory.
    ...structuredClone(identity),
    archive: Buffer.concat([await pack(edited), body]),
    vocabulary,
    crds: crdTreeOf(texts),
    subcharts: names.length > 0 ? digestOf(ofSubcharts.sort().join()) : undefined,
  };
}

/** Sets the version, and drops each dependency that the chart lacks: Flux does without it, and the helm command refuses to. */
function editMetadata(
  texts: ReadonlyMap<string, string>,
  deployedVersion: string,
  subcharts: readonly unknown[],
): { name: string; version: string; edited: ChartFile[] } {
  const documents = METADATA.flatMap((file) => {
    const text = texts.get(file);
    if (text === undefined) return [];
    // With this schema, every other scalar stays as it was written.
    const options = { schema: 'failsafe', uniqueKeys: false };
    return { file, text, document: parseDocument(text.length > MAX_METADATA_BYTES ? '' : text, options) };
  });
  const chart = documents.find(({ file }) => file === 'Chart.yaml')?.document;
  const [name, version] = [chart?.get('name'), chart?.get('version')];
  if (chart?.errors.length !== 0 || typeof name !== 'string' || typeof version !== 'string') {
    throw new TraceFailure('ChartUnavailable', 'the chart has no valid Chart.yaml', 'lasting');
  }
  const edited = documents.map(({ file, text, document }): ChartFile => {
    if (document.errors.length > 0) return [file, Buffer.from(text)];
    const before = document.toString();
    if (document === chart) chart.set('version', deployedVersion);
    const listed = document.get('dependencies');
    if (isSeq(listed))
      listed.items = listed.items.filter((item) => !isMap(item) || subcharts.includes(item.get('name')));
    const after = document.toString();
    return [file, Buffer.from(after === before ? text : after)];
  });
  return { name, version, edited };
}

function digestOf(data: Buffer | string): string {
  return createHash('sha256').update(data).digest('base64');
}
