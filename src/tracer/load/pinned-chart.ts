/** The pinned copy of a chart, as an archive for helm. */
import { stat } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip, gzipSync } from 'node:zlib';
import { Header, Pax } from 'tar';
import { toJson } from '../../flux/go-yaml/read.js';
import { readValues } from '../../flux/values.js';
import type { Workspace } from '../workspace.js';
import { unpacker } from './archive.js';
import { filesIn, type PreparedChart } from './chart.js';
import { pinTemplate, pinValues, standIns, type Seed } from './pin.js';

export type Pinnable = Pick<PreparedChart, 'path' | 'content'>;

const BLOCK = 512;
/** By a chart's `content`, so that the copy is kept for as long as the chart is cached. */
const copies = new WeakMap<object, Promise<Buffer>>();

/** Gzip streams can be joined, so each seed only adds one file to the same packed copy. Resolves to the archive's path. */
export async function writePinnedChart(chart: Pinnable, seed: Seed, space: Workspace): Promise<string> {
  const shared = await copies.get(chart.content)?.catch(() => undefined);
  const copy = shared ? Promise.resolve(shared) : packCopy(chart.path, space);
  copies.set(chart.content, copy);
  const last = [...entry('templates/_rendergate.tpl', Buffer.from(standIns(seed))), Buffer.alloc(2 * BLOCK)];
  return space.write(space.unique('pinned.tgz'), Buffer.concat([await copy, gzipSync(Buffer.concat(last))]));
}

async function packCopy(path: string, space: Workspace): Promise<Buffer> {
  const unpack = unpacker(space.limits);
  const folder = (await stat(path)).isDirectory() ? path : space.path(space.unique('to-pin'));
  if (folder !== path) await unpack(path, folder);
  const entries: Buffer[] = [];
  for await (const [name, data] of filesIn(folder, unpack, space))
    entries.push(
      ...entry(name.replaceAll('.tgz/', '-tgz/'), data.includes('{{') ? pinFile(name, data) : data),
    );
  return promisify(gzip)(Buffer.concat(entries), { level: 1 });
}

/** Any file may be a template, through `tpl`. Latin-1 keeps every byte of one that is no text. */
function pinFile(name: string, data: Buffer): Buffer {
  if (!/(^|\/)values\.yaml$/.test(name)) return Buffer.from(pinTemplate(data.toString('latin1')), 'latin1');
  const values = readValues(data.toString());
  const pinned = pinValues(values);
  return pinned === values ? data : Buffer.from(toJson(pinned));
}

function entry(name: string, data: Buffer): Buffer[] {
  const path = `chart/${name}`;
  const [header, block] = [
    new Header({ path, size: data.length, mode: 0o600, type: 'File' }),
    Buffer.alloc(BLOCK),
  ];
  const longName = header.encode(block) ? [new Pax({ path }).encode()] : [];
  return [...longName, block, data, Buffer.alloc((BLOCK - (data.length % BLOCK)) % BLOCK)];
}
