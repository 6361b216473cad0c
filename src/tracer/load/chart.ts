import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { cp, mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isMap, isSeq, parseDocument, type Document } from 'yaml';
import { stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { MIB } from '../../domain/trace/limits.js';
import type { Workspace } from '../workspace.js';
import { pack, unpacker, type Unpacker } from './archive.js';
import { digestOf, isStoredAsWritten, type ChartContent } from '../../flux/chart-content.js';
import { INTEGER_TEMPLATE } from '../../flux/integers.js';
import { readValues } from '../../flux/values.js';
import { CRD_TREE_FILE, crdTreeOf, type CrdTree } from './crds.js';
import { Vocabulary } from './vocabulary.js';

/** All that a trace needs to know of a chart. Apart from the version, it is the same for every release. */
export interface PreparedChart {
  /** What to give helm. */
  readonly path: string;
  /** As Chart.yaml had them. */
  readonly name: string;
  readonly version: string;
  readonly vocabulary: Vocabulary;
  readonly content: ChartContent;
  readonly crds: CrdTree;
  /** The names of its own subcharts, and a digest of all their files. */
  readonly subcharts: { readonly names: readonly string[]; readonly digest: string };
}

const MAX_METADATA_BYTES = MIB / 8;
/** Helm refuses a larger file too. */
const MAX_FILE_BYTES = 5 * MIB;
const PACKED_SUBCHART = /(^|\/)charts\/[^/_.][^/]*\.tgz$/;
const OWN_SUBCHART = /^charts\/[^/_.][^/]*\/Chart\.yaml$/;
/** Where the maps in such a list share a key, Helm may read the file otherwise than we do. */
const MERGES_A_LIST = /<<:\s+[[-]/;
/** Packaging the same chart again changes the times in it. */
const LOCK = /(^|\/)(Chart|requirements)\.lock$/;

/** Prepares a copy of an archive or a folder, with the version that Flux gave the chart when it rendered it. */
export async function prepareChart(
  origin: string,
  deployedVersion: string,
  space: Workspace,
): Promise<PreparedChart> {
  const folder = space.path('chart');
  const unpack = unpacker(space.limits);
  const packed = !(await stat(origin)).isDirectory();
  await (packed ? unpack(origin, folder) : cp(origin, folder, { recursive: true, dereference: true }));

  const metadata = readDocument(join(folder, 'Chart.yaml'));
  const [name, version] = [metadata.get('name'), metadata.get('version')];
  if (metadata.errors.length > 0 || typeof name !== 'string' || typeof version !== 'string') {
    throw new TraceFailure('ChartUnavailable', 'the chart has no valid Chart.yaml', 'lasting');
  }
  const scanned = await scan(filesIn(folder, unpack, space));

  // Flux does without a dependency that is not there, and the helm command refuses to.
  const requirements = readDocument(join(folder, 'requirements.yaml'));
  const edits = new Map<string, Document>();
  if (dropAbsent(requirements, scanned.subcharts.names)) edits.set('requirements.yaml', requirements);
  if (dropAbsent(metadata, scanned.subcharts.names) || version !== deployedVersion) {
    metadata.set('version', deployedVersion);
    edits.set('Chart.yaml', metadata);
  }
  for (const [file, document] of edits) await writeFile(join(folder, file), document.toString());
  const template = join(folder, INTEGER_TEMPLATE.path);
  await mkdir(dirname(template), { recursive: true });
  await writeFile(template, INTEGER_TEMPLATE.text);

  const path = packed ? space.path('chart.tgz') : folder;
  // Helm would apply .helmignore to a folder, and Flux gave it an archive.
  if (packed) await pack(folder, path);
  return { path, ...structuredClone({ name, version }), ...scanned };
}

/** Each file by its name in the chart. A packed subchart is a folder of the archive's name. */
export async function* filesIn(
  folder: string,
  unpack: Unpacker,
  space: Workspace,
): AsyncGenerator<[string, Buffer]> {
  for (const name of (await readdir(folder, { recursive: true })).sort()) {
    if (PACKED_SUBCHART.test(name)) {
      const subchart = space.path(space.unique('subchart'));
      await unpack(join(folder, name), subchart);
      for await (const [inner, data] of filesIn(subchart, unpack, space)) yield [`${name}/${inner}`, data];
    } else {
      const data = readSmall(join(folder, name), MAX_FILE_BYTES);
      if (data) yield [name, data];
      await nextTurn();
    }
  }
}

async function scan(
  chart: AsyncIterable<[string, Buffer]>,
): Promise<Pick<PreparedChart, 'vocabulary' | 'content' | 'subcharts' | 'crds'>> {
  const vocabulary = new Vocabulary();
  const files = new Map<string, string>();
  const parsed = new Map<string, unknown>([['values.yaml', {}]]);
  const names: string[] = [];
  const forCrds = new Map<string, string>();
  const subcharts = createHash('sha256');
  for await (const [name, data] of chart) {
    const text = data.toString();
    // Any file may be a template, through `tpl`.
    if (/(^|\/)values\.yaml$/.test(name)) vocabulary.addValues(text);
    else vocabulary.addTemplate(text);

    if (CRD_TREE_FILE.test(name)) forCrds.set(name, text);
    if (isStoredAsWritten(name)) files.set(name, digestOf(data));
    else if (dirname(name) === '.')
      parsed.set(name, MERGES_A_LIST.test(text) ? undefined : structuredClone(readValues(text)));
    else if (!LOCK.test(name)) subcharts.update(`${name}\0${digestOf(data)}`);
    if (OWN_SUBCHART.test(name)) names.push(structuredClone(stringAt(readValues(text), 'name') ?? ''));
  }
  const content = {
    files,
    metadata: parsed.get('Chart.yaml'),
    values: parsed.get('values.yaml'),
    lock: stringAt(parsed.get('Chart.lock') ?? parsed.get('requirements.lock'), 'digest'),
  };
  return {
    vocabulary,
    content,
    crds: crdTreeOf(forCrds),
    subcharts: { names, digest: subcharts.digest('base64') },
  };
}

/** Removes the dependencies that the chart does not contain, and tells whether there were any. */
function dropAbsent(metadata: Document, present: readonly unknown[]): boolean {
  const dependencies = metadata.get('dependencies');
  if (metadata.errors.length > 0 || !isSeq(dependencies)) return false;
  const { length } = dependencies.items;
  dependencies.items = dependencies.items.filter(
    (item) => !isMap(item) || present.includes(item.get('name')),
  );
  return dependencies.items.length < length;
}

/** In a form that can be edited, and in which every other scalar stays as it was written. */
function readDocument(file: string): Document {
  const text = readSmall(file, MAX_METADATA_BYTES)?.toString() ?? '';
  return parseDocument(text, { schema: 'failsafe', uniqueKeys: false });
}

/** The file has just been written, so reading it at once is quicker than five trips to the thread pool. */
function readSmall(file: string, maxBytes: number): Buffer | undefined {
  const info = statSync(file, { throwIfNoEntry: false });
  return info?.isFile() && info.size <= maxBytes ? readFileSync(file) : undefined;
}
