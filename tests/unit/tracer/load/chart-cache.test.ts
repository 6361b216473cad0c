import { expect, test } from '@jest/globals';
import { ChartCache } from '../../../../src/tracer/load/chart-cache.js';
import { Vocabulary } from '../../../../src/tracer/load/vocabulary.js';

/** Each archive is its key, a thousand times over. */
function cacheOf(maxBytes?: number) {
  const cache = new ChartCache(maxBytes);
  const downloads: string[] = [];
  const trace = async (key: string) => {
    const { archive } = await cache.get(key, async () => {
      downloads.push(key);
      await Promise.resolve();
      if (key === '!' && downloads.length === 1) throw new Error('down');
      return {
        archive: Buffer.from(key.repeat(1000)),
        name: key,
        version: '1',
        crds: { files: [], defaults: {}, subcharts: [] },
        vocabulary: new Vocabulary(),
      };
    });
    expect(archive.toString()).toBe(key.repeat(1000));
  };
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
