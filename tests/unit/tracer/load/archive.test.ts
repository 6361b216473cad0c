import { expect, test } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../../../../src/domain/trace/limits.js';
import { pack, unpacker } from '../../../../src/tracer/load/archive.js';
import { eventually, sleep } from '../../../support/eventually.js';
import { tempDir } from '../../../support/processes.js';

test('unpacking ends even if every file is written before the archive has been read to its end', async () => {
  const folder = tempDir();
  const [chart, archive, pipe, out] = ['chart', 'chart.tgz', 'pipe', 'out'].map((name) => join(folder, name));
  mkdirSync(chart!);
  writeFileSync(join(chart!, 'Chart.yaml'), 'name: one');
  await pack(chart!, archive!);
  execFileSync('mkfifo', [pipe!]);

  const unpacked = unpacker(LIMITS)(pipe!, out!);
  const writer = await open(pipe!, 'w');
  await writer.write(readFileSync(archive!));
  await eventually(() => existsSync(join(out!, 'Chart.yaml')));
  // Nothing shows when tar has closed the file.
  await sleep(100);
  await writer.close();
  await unpacked;
  expect(readFileSync(join(out!, 'Chart.yaml'), 'utf8')).toBe('name: one');
}, 10_000);
