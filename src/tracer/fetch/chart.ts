import { cp, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { pack, unpacker, type Unpacker } from './archive.js';
import { TraceFailure } from '../failure.js';
import { MIB } from '../limits.js';
import { Vocabulary } from './vocabulary.js';
import type { Workspace } from '../workspace.js';

export interface Chart {
  /** What to give helm. */
  readonly path: string;
  /** As Chart.yaml had them. */
  readonly name: string;
  readonly version: string;
  readonly vocabulary: Vocabulary;
}

const MAX_METADATA_BYTES = MIB / 8;
/** Helm refuses a larger file too. */
const MAX_FILE_BYTES = 5 * MIB;

/** Readies a copy of an archive or a folder, with the version that Flux gave the chart when it rendered it. */
export async function prepareChart(
  origin: string,
  deployedVersion: string,
  space: Workspace,
): Promise<Chart> {
  const folder = space.path('chart');
  const unpack = unpacker(space.limits);
  const packed = !(await stat(origin)).isDirectory();
  await (packed ? unpack(origin, folder) : cp(origin, folder, { recursive: true, dereference: true }));

  const file = join(folder, 'Chart.yaml');
  const metadata = parseDocument((await readSmall(file, MAX_METADATA_BYTES)) ?? '', {
    schema: 'failsafe',
    uniqueKeys: false,
  });
  const [name, version] = [metadata.get('name'), metadata.get('version')];
  if (metadata.errors.length > 0 || typeof name !== 'string' || typeof version !== 'string') {
    throw new TraceFailure('ChartUnavailable', 'the chart has no valid Chart.yaml', 'lasting');
  }

  let path = packed ? origin : folder;
  if (version !== deployedVersion) {
    metadata.set('version', deployedVersion);
    await writeFile(file, metadata.toString());
    // Helm would apply .helmignore to a folder, and Flux gave it an archive.
    if (packed) await pack(folder, (path = space.path('chart.tgz')));
  }
  const vocabulary = new Vocabulary();
  let subcharts = 0;
  await learnWords(folder, vocabulary, unpack, () => space.path(`subchart-${++subcharts}`));
  return { path, name, version, vocabulary };
}

async function learnWords(
  folder: string,
  vocabulary: Vocabulary,
  unpack: Unpacker,
  newFolder: () => string,
): Promise<void> {
  for (const name of await readdir(folder, { recursive: true })) {
    const file = join(folder, name);
    if (/(^|\/)charts\/[^/_.][^/]*\.tgz$/.test(name)) {
      const subchart = newFolder();
      await unpack(file, subchart);
      await learnWords(subchart, vocabulary, unpack, newFolder);
    } else if (/(^|\/)values\.yaml$/.test(name)) {
      vocabulary.addValues((await readSmall(file, MAX_FILE_BYTES)) ?? '');
    } else {
      // Any file may be a template, through `tpl`.
      vocabulary.addTemplate((await readSmall(file, MAX_FILE_BYTES)) ?? '');
    }
  }
}

async function readSmall(file: string, maxBytes: number): Promise<string | undefined> {
  const info = await stat(file).catch(() => undefined);
  return info?.isFile() && info.size <= maxBytes ? readFile(file, 'utf8') : undefined;
}
