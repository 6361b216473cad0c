import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { create, ReadEntry, Unpack } from 'tar';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget, type Limits } from '../../domain/trace/limits.js';
import { diskFailure } from '../workspace.js';

export type Unpacker = (archive: string, folder: string) => Promise<void>;

/** Unpacks a chart and the subcharts inside it, on one budget. Like Helm, it drops the top folder. */
export function unpacker({ unpackedBytes, archiveEntries }: Limits): Unpacker {
  const budget = byteBudget('the unpacked chart', unpackedBytes);
  let entries = 0;
  return async (archive, folder) => {
    await mkdir(folder, { recursive: true });
    const unpack = new Unpack({
      cwd: folder,
      strip: 1,
      strict: true,
      preserveOwner: false,
      // Compression inside the compression would get round the budget.
      brotli: false,
      zstd: false,
      filter: (_, entry) => {
        if (++entries > archiveEntries || !(entry instanceof ReadEntry)) return false;
        entry.mode = 0o600;
        return entry.type === 'File';
      },
    });
    const onlyTar = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      let first = true;
      for await (const chunk of chunks) {
        if (first && chunk[0] === 0x1f) throw new Error('compressed twice');
        first = false;
        yield chunk;
      }
    };
    try {
      // Node's zlib works off the event loop, and tar's own does not.
      // tar may finish inside its `end()`. Fed by a generator and not a stream, `pipeline` would miss that and hang.
      await pipeline(createReadStream(archive), createGunzip(), budget, onlyTar, new PassThrough(), unpack);
    } catch (error) {
      if (error instanceof TraceFailure) throw error;
      throw (
        diskFailure(error) ??
        new TraceFailure('ChartUnavailable', 'the chart cannot be unpacked as a gzipped tar archive')
      );
    }
    if (entries > archiveEntries) {
      throw new TraceFailure('LimitExceeded', `the chart has more than ${archiveEntries} files`, 'lasting');
    }
  };
}

export async function pack(folder: string, archive: string): Promise<void> {
  const tar = create({ cwd: dirname(folder), portable: true }, [basename(folder)]);
  await pipeline(Readable.from(tar), createGzip({ level: 1 }), createWriteStream(archive));
}
