import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { ChartCache } from '../../../../src/tracer/load/chart-cache.js';
import { Vocabulary } from '../../../../src/tracer/load/vocabulary.js';
import { LIMITS } from '../../../../src/domain/trace/limits.js';
import { Workspace } from '../../../../src/tracer/workspace.js';

/** Each archive is its key, a thousand times over. `trace` checks that it gets its own copy. */
function cacheOf(maxBytes?: number) {
  const cache = new ChartCache(maxBytes);
  const downloads: string[] = [];
  const trace = (key: string) =>
    Workspace.use(LIMITS, new AbortController().signal, async (space) => {
      const { path } = await cache.get(key, space, async () => {
        downloads.push(key);
        const path = await space.write('artifact.tgz', key.repeat(1000));
        if (key === '!' && downloads.length === 1) throw new Error('down');
        const content = { files: new Map(), metadata: {}, values: {} };
        return {
          path,
          name: key,
          version: '1',
          crds: { files: [], defaults: {}, subcharts: [] },
          vocabulary: new Vocabulary(),
          content,
          subcharts: { names: [], digest: '' },
        };
      });
      expect([path.startsWith(space.folder), readFileSync(path, 'utf8')]).toEqual([true, key.repeat(1000)]);
    });
  return { downloads, trace };
}

test('passes share one download, at the same time and later', async () => {
  const { downloads, trace } = cacheOf();
  await Promise.all(['a', 'a', 'a'].map(trace));
  await trace('a');
  expect(downloads).toEqual(['a']);
});

test("one trace's failure is not another's", async () => {
  const { downloads, trace } = cacheOf();
  const results = await Promise.allSettled(['!', '!', '!'].map(trace));
  expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  expect(downloads).toHaveLength(2);
});

test('the chart that was used longest ago makes room, and one that cannot fit is not kept', async () => {
  const { downloads, trace } = cacheOf(2500);
  for (const key of ['a', 'b', 'a', 'c', 'big', 'big', 'a', 'b']) await trace(key);
  expect(downloads).toEqual(['a', 'b', 'c', 'big', 'big', 'b']);
});
