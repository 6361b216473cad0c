import { sleep } from '../support/eventually.js';
import { duration, median, number, percentile, spread, type Row } from './report.js';
import { createMany, interleave, POLL_INTERVAL_MS, Site, UNTHROTTLED } from './site.js';

const ROUNDS = 300;
const POLLERS = 21;

export async function reaction(): Promise<Row[]> {
  const site = await Site.start();
  const stories = await Promise.all(['floor', 'eager', 'stock'].map((name) => site.story(name)));
  await site.baseline('floor', [stories[0]!]);
  await site.controller({ env: stories[1]!.env, args: [UNTHROTTLED, '--debounce=0'] });
  await site.controller({ env: stories[2]!.env, args: [UNTHROTTLED] });
  const [floor = [], eager = [], stock = []] = await interleave(
    ROUNDS,
    stories.map((story) => () => site.repair(story)),
  );
  const polled = await pollerSamples(site);

  const gain = median(polled) / median(stock);
  const againstFloor = (percent: number, limit: number): Row => {
    const ratio = percentile(eager, percent) / percentile(floor, percent);
    return {
      measure: `\`--debounce=0\` against the floor, p${percent}`,
      target: `at most ${limit} times`,
      figure: `${number(ratio, 2)} times`,
      met: ratio <= limit,
    };
  };
  return [
    { measure: 'Deletion to force: the poller', figure: `p50 ${duration(median(polled))}` },
    { measure: 'Deletion to force: default flags', figure: spread(stock) },
    { measure: 'Deletion to force: `--debounce=0`', figure: spread(eager) },
    { measure: 'Deletion to force: the floor', figure: spread(floor) },
    {
      measure: 'Default flags against the poller, p50',
      target: 'at least 200 times faster',
      figure: `${number(gain)} times faster`,
      met: gain >= 200,
    },
    againstFloor(50, 2.25),
    againstFloor(99, 4),
  ];
}

/** A poller gives one sample a minute, so many run at once, with their deletions spread evenly over that minute. */
async function pollerSamples(site: Site): Promise<number[]> {
  const stories = await createMany(POLLERS, (index) => site.story(`polled-${index}`));
  await site.baseline('poller', stories);
  return Promise.all(
    stories.map(async (story, index) => {
      await sleep(((index + 0.5) / POLLERS) * POLL_INTERVAL_MS);
      return site.repair(story);
    }),
  );
}
