import { existsSync, readdirSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { Header } from 'tar';
import { prepareChart } from '../../../../src/tracer/load/chart.js';
import { LIMITS, MIB, type Limits } from '../../../../src/domain/trace/limits.js';
import { Workspace } from '../../../../src/tracer/workspace.js';

type Entry = string | Buffer | { linkpath: string };
const CHART = { 'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0' };

function archive(entries: Record<string, Entry>): Buffer {
  const blocks = Object.entries(entries).flatMap(([path, entry]) => {
    const isLink = typeof entry === 'object' && 'linkpath' in entry;
    const body = isLink ? Buffer.alloc(0) : Buffer.from(entry);
    const block = Buffer.alloc(512);
    new Header({
      path,
      mode: 0o644,
      size: body.length,
      ...(isLink ? { type: 'SymbolicLink', ...entry } : { type: 'File' }),
    }).encode(block);
    return [block, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

function prepare(content: Buffer, limits: Partial<Limits> = {}) {
  return Workspace.use({ ...LIMITS, ...limits }, new AbortController().signal, async (space) => {
    const chart = await prepareChart(await space.write('in.tgz', content), '1.0.0', space);
    return { ...chart, folder: space.folder, files: readdirSync(space.path('chart'), { recursive: true }) };
  });
}

describe("a chart's archive", () => {
  test('gives the words of its actions and values, in packed subcharts too, and is gone afterwards', async () => {
    const { vocabulary, folder } = await prepare(
      archive({
        ...CHART,
        'app/values.yaml': '# comment\nkey: tls.crt',
        'app/charts/sub.tgz': archive({ 'sub/templates/a.yaml': 'plain: {{ $claim.status.bucketName }}' }),
      }),
    );
    const words = ['bucketName', 'tls.crt', 'tls.pem', 'plain', 'comment'];
    expect(words.filter((word) => vocabulary.names(word))).toEqual(['bucketName', 'tls.crt']);
    expect(existsSync(folder)).toBe(false);
  });

  test('loses its links', async () => {
    const { files } = await prepare(archive({ ...CHART, 'app/link': { linkpath: '../in.tgz' } }));
    expect(files.filter((name) => !String(name).startsWith('templates'))).toEqual(['Chart.yaml']);
  });

  const large = Buffer.alloc(2 * MIB);
  test.each([
    ['is no archive', Buffer.from('<html>'), /cannot be unpacked/],
    ['is cut short', archive(CHART).subarray(0, 60), /cannot be unpacked/],
    ['holds no tar', gzipSync(Buffer.alloc(2000, 'a')), /cannot be unpacked/],
    ['is compressed twice', gzipSync(archive(CHART)), /cannot be unpacked/],
    ['reaches out of its folder', archive({ ...CHART, 'app/../../outside': 'a' }), /cannot be unpacked/],
    ['has no Chart.yaml', archive({ 'app/values.yaml': '' }), /no valid Chart.yaml/],
    ['unpacks to too much', archive({ ...CHART, 'app/large': large }), /unpacked chart is larger than 1 MiB/],
    [
      'hides too much in a subchart',
      archive({ ...CHART, 'app/charts/a.tgz': archive({ 'a/large': large }) }),
      /larger than 1 MiB/,
    ],
    ['has too many files', archive({ ...CHART, 'app/a': '', 'app/b': '', 'app/c': '' }), /more than 3 files/],
  ])('is refused if it %s', async (_, content, message) => {
    await expect(prepare(content, { unpackedBytes: MIB, archiveEntries: 3 })).rejects.toThrow(message);
  });
});
