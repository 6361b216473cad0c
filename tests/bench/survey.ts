import { Flux } from '../support/flux.js';
import { rendergate } from '../support/rendergate.js';
import { copyReleases, hasLookup, inputOf, installRelease, smallCharts } from './many-releases.js';
import { duration, number, type Row } from './report.js';
import { Site } from './site.js';

const RELEASES = 200;
const TARGET_MS = 60_000;

/** `trace -A` on small releases, of which a third have a lookup, and half of those are stale. */
export async function survey(): Promise<Row[]> {
  const site = await Site.start();
  const { api, kubeconfig } = site.cluster;
  const flux = site.keep(await Flux.start(site.cluster));
  const charts = smallCharts();
  for (const index of charts.keys()) await installRelease(flux, charts, index);
  await copyReleases(api, charts.length, RELEASES);
  const changed = [...Array(RELEASES).keys()].filter((index) => hasLookup(index) && index % 2 === 0);
  await api.applyAll(changed.map((index) => inputOf(index, 'second')));

  const start = performance.now();
  const { stdout } = await rendergate(['trace', '-A', '-o', 'json', `--kubeconfig=${kubeconfig}`]);
  const ms = performance.now() - start;
  const count = (state: string) =>
    JSON.parse(stdout).releases.filter((report: { standing: string }) => report.standing === state).length;
  const [stale, fresh] = [count('stale'), count('in sync')];
  return [
    {
      measure: `A survey of ${RELEASES} small releases`,
      target: 'under 60 s',
      figure: duration(ms),
      met: ms < TARGET_MS,
    },
    {
      measure: 'Found stale; found in sync',
      target: `${changed.length}; ${RELEASES - changed.length}`,
      figure: `${number(stale)}; ${number(fresh)}`,
      met: stale === changed.length && fresh === RELEASES - changed.length,
    },
  ];
}
