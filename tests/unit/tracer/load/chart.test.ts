import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { Header } from 'tar';
import { pack, unpack } from '../../../../src/tracer/load/archive.js';
import { filesInFolder } from '../../../../src/tracer/load/chart-folder.js';
import { prepareChart } from '../../../../src/tracer/load/chart.js';
import { LIMITS, MIB, type Limits } from '../../../../src/domain/trace/limits.js';
import { Workspace } from '../../../../src/tracer/workspace.js';
import { output, tempDir } from '../../../support/processes.js';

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
    const files = new Map<string, string>();
    for await (const [name, data] of unpack(chart.archive, LIMITS)) files.set(name, data.toString());
    return { ...chart, folder: space.folder, files };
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
    expect([...files.keys()].filter((name) => !name.startsWith('templates'))).toEqual(['Chart.yaml']);
  });

  test('keeps an empty file, a long name, and a packed file that is no subchart', async () => {
    const names = ['empty', `${'long/'.repeat(60)}name`, 'files/charts/a.tgz'];
    const { files } = await prepare(archive({ ...CHART, 'app/empty': '', 'app/files/charts/a.tgz': '' }));
    const again = await prepare(
      await pack([...files.keys(), names[1]!].map((name) => [name, Buffer.from(files.get(name) ?? '')])),
    );
    expect(names.map((name) => again.files.get(name))).toEqual(['', '', '']);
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
    ['has a file that Helm would refuse', archive({ ...CHART, 'app/a': Buffer.alloc(6 * MIB) }), /5 MiB/],
    ['has too many files', archive({ ...CHART, 'app/a': '', 'app/b': '', 'app/c': '' }), /more than 3 files/],
  ])('is refused if it %s', async (_, content, message) => {
    await expect(prepare(content, { unpackedBytes: MIB, archiveEntries: 3 })).rejects.toThrow(message);
  });
});

test.each([
  '',
  '\ufeff*.md\r\n# docs\r\n  .git/  \r\n',
  '/a.md\ndocs/*.txt',
  'docs\nb+c.txt/',
  '[a-b].??\n\\*.txt\nb+c.txt',
  '!*[^d]',
])('of a folder with the .helmignore %j, it takes the files that helm packages', async (rules) => {
  const [folder, out] = [tempDir(), tempDir()];
  const names = ['a.md', 'b+c.txt', '*.txt', '.git/HEAD', 'docs/a.md', 'docs/b.txt', 'docs/more/b.txt'];
  const files = [...names, 'templates/.swp', 'templates/a.yaml'].map((name) => [name, '']);
  for (const [name, text] of [...files, ['.helmignore', rules], ['Chart.yaml', CHART['app/Chart.yaml']]]) {
    mkdirSync(dirname(join(folder, name!)), { recursive: true });
    writeFileSync(join(folder, name!), text!);
  }
  await output('helm', ['package', folder, `--destination=${out}`]);
  const packaged = await output('tar', ['-tzf', join(out, readdirSync(out)[0]!)]);
  const taken = [...filesInFolder(folder)].map(([name]) => `app/${name}`);
  expect(taken.sort()).toEqual(packaged.trim().split('\n').sort());
});
