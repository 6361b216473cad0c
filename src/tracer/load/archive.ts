/** Reads and writes a chart's archive in memory, a file at a time. Nothing of it is unpacked on disk. */
import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { Header, Parser, Pax, type ReadEntry } from 'tar';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget, MIB, tooLarge, type Limits } from '../../domain/trace/limits.js';

/** The name starts below the chart's top folder. */
export type ChartFile = readonly [name: string, data: Buffer];
export type ChartFiles = AsyncIterable<ChartFile> | Iterable<ChartFile>;

const BLOCK = 512;
/** Helm refuses a larger file too. */
const MAX_FILE_BYTES = 5 * MIB;
const PACKED_SUBCHART = /^(charts\/[^/_.][^/]*\/)*charts\/[^/_.][^/]*\.tgz$/;

/** The files of an archive, or the given ones. A packed subchart becomes a folder, and counts towards the same limits. */
export function unpack(chart: Buffer | ChartFiles, limits: Limits): AsyncGenerator<ChartFile> {
  const budget = byteBudget('the unpacked chart', limits.unpackedBytes);
  let count = 0;
  async function* within(source: Buffer | ChartFiles, folder: string): AsyncGenerator<ChartFile> {
    const files = Buffer.isBuffer(source)
      ? untar(budget(createGunzip({ chunkSize: MIB / 8 }).end(source)))
      : source;
    for await (const [name, data] of files) {
      if (++count > limits.archiveEntries) {
        const message = `the chart has more than ${limits.archiveEntries} files`;
        throw new TraceFailure('LimitExceeded', message, 'lasting');
      }
      if (PACKED_SUBCHART.test(name)) yield* within(data, folder + name.replace(/\.tgz$/, '-tgz/'));
      else yield [folder + name, data];
    }
  }
  return within(chart, '');
}

/** Like Helm, it drops the top folder. It drops links too. */
async function* untar(chunks: AsyncIterable<Buffer>): AsyncGenerator<ChartFile> {
  const complete: ChartFile[] = [];
  const onReadEntry = (entry: ReadEntry): void => {
    const name = posix.normalize(entry.path.replaceAll('\\', '/').replace(/^[^/]*\//, ''));
    if (/^(\.\.)?\//.test(name)) throw new Error('a file is outside the chart');
    if (entry.size > MAX_FILE_BYTES) throw tooLarge('a file of the chart', MAX_FILE_BYTES);
    const parts: Buffer[] = [];
    if (entry.type === 'File') entry.on('end', () => complete.push([name, Buffer.concat(parts)]));
    entry.on('data', (part) => parts.push(part));
  };
  // Compression inside the compression would get round the limit on size.
  const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry });
  let isFirst = true;
  try {
    for await (const chunk of chunks) {
      if (isFirst && chunk[0] === 0x1f) throw new Error('compressed twice');
      isFirst = false;
      parser.write(chunk);
      yield* complete.splice(0);
    }
    parser.end();
    yield* complete;
  } catch (error) {
    if (error instanceof TraceFailure) throw error;
    throw new TraceFailure('ChartUnavailable', 'the chart cannot be unpacked as a gzipped tar archive');
  }
}

/** The archive has no end mark, which Helm does not need. So two archives can be joined to add files. */
export function pack(files: ChartFiles): Promise<Buffer> {
  async function* entries(): AsyncGenerator<Buffer> {
    for await (const [name, data] of files) {
      const [path, header] = [`chart/${name}`, Buffer.alloc(BLOCK)];
      const hasLongName = new Header({ path, size: data.length, mode: 0o600, type: 'File' }).encode(header);
      const padding = Buffer.alloc((BLOCK - (data.length % BLOCK)) % BLOCK);
      yield Buffer.concat([...(hasLongName ? [new Pax({ path }).encode()] : []), header, data, padding]);
    }
  }
  return pipeline(entries, createGzip({ level: 1 }), (packed) => buffer(packed));
}
