import { randomBytes } from 'node:crypto';
import { object, SECRET } from '../support/api.js';
import { mib, type Row } from './report.js';
import { createMany, peakRss, Site, UNTHROTTLED } from './site.js';

const SECRETS = 6000;
const REPAIRS = 100;

export async function memory(): Promise<Row[]> {
  const site = await Site.start();
  const story = await site.story('crowded');
  const write = (index: number) =>
    site.cluster.api.apply(
      object(SECRET, `crowded/unrelated-${index}`, { data: { value: randomBytes(4096).toString('base64') } }),
    );
  await createMany(SECRETS, write);
  const controller = await site.controller({ env: story.env, args: [UNTHROTTLED] });
  for (let index = 0; index < REPAIRS; index++) await Promise.all([site.repair(story), write(index)]);

  const peak = await peakRss(controller);
  return [
    {
      measure: 'Peak RSS beside 6,000 unrelated Secrets',
      target: 'at most 110 MiB',
      figure: mib(peak),
      met: peak <= 110,
    },
  ];
}
