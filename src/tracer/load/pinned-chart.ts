/** The pinned copy of a chart, as an archive for helm. */
import type { Limits } from '../../domain/trace/limits.js';
import { toJson } from '../../flux/go-yaml/read.js';
import { readValues } from '../../flux/values.js';
import { pack, unpack, type ChartFile } from './archive.js';
import { pinTemplate, pinValues, standIns, type Seed } from './pin.js';

/** By a chart's archive, so that the copy is kept for as long as the chart is cached. */
const copies = new WeakMap<Buffer, Promise<Buffer>>();

/** Each seed only adds one file to the same packed copy. */
export async function pinnedArchive(archive: Buffer, seed: Seed, limits: Limits): Promise<Buffer> {
  const copy = copies.get(archive) ?? pack(pinnedFiles(archive, limits));
  copies.set(archive, copy);
  const last = await pack([['templates/_rendergate.tpl', Buffer.from(standIns(seed))]]);
  return Buffer.concat([await copy, last]);
}

async function* pinnedFiles(archive: Buffer, limits: Limits): AsyncGenerator<ChartFile> {
  for await (const [name, data] of unpack(archive, limits))
    yield [name, data.includes('{{') ? pinFile(name, data) : data];
}

/** Any file may be a template, through `tpl`. Latin-1 keeps every byte of one that is no text. */
function pinFile(name: string, data: Buffer): Buffer {
  if (!/(^|\/)values\.yaml$/.test(name)) return Buffer.from(pinTemplate(data.toString('latin1')), 'latin1');
  const values = readValues(data.toString());
  const pinned = pinValues(values);
  return pinned === values ? data : Buffer.from(toJson(pinned));
}
