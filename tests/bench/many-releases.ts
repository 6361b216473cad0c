import { gunzipSync, gzipSync } from 'node:zlib';
import { CONFIG_MAP, object, SECRET, type Api, type Manifest } from '../support/api.js';
import { HELM_RELEASE } from '../support/crds.js';
import type { Flux } from '../support/flux.js';
import { configMap, INPUT, inlineChart } from '../support/inline-chart.js';
import { DETACHED } from '../support/releases.js';
import { DEPLOYMENT, deployment } from '../support/workloads.js';
import { createMany } from './site.js';

export const TRACED = { 'rendergate.dev/trace': 'enabled' };

const small = (value: string) => `${configMap('output', { value })}${deployment()}`;
/** One that cannot see the cluster, one that asks about an API, and one with a lookup. */
const TEMPLATES = [
  small('"fixed"'),
  small('.Capabilities.APIVersions.Has "monitoring.coreos.com/v1"'),
  INPUT + small('$input.value | default "none"'),
];
export const hasLookup = (index: number) => index % TEMPLATES.length === 2;
export const namespaceOf = (index: number) => `team-${String(index).padStart(4, '0')}`;
export const inputOf = (index: number, value: string) =>
  object(CONFIG_MAP, `${namespaceOf(index)}/input`, { data: { value } });

export function smallCharts(): string[] {
  return TEMPLATES.map((template) => inlineChart(template));
}

/** Has Flux install the release `app` in the namespace of this number. */
export async function installRelease(
  flux: Flux,
  charts: readonly string[],
  index: number,
): Promise<Manifest> {
  await flux.api.ensureNamespace(namespaceOf(index));
  if (hasLookup(index)) await flux.api.apply(inputOf(index, 'first'));
  return flux.install({
    id: `${namespaceOf(index)}/app`,
    chart: charts[index % charts.length]!,
    metadata: { labels: TRACED },
  });
}

/**
 * Makes the releases numbered `from` up to `to` as copies of the first three, which must be freshly installed. That is many times
 * quicker than Helm. Flux does not see the copies.
 */
export async function copyReleases(api: Api, from: number, to: number): Promise<void> {
  const originals = await Promise.all(TEMPLATES.map((_, index) => contentsOf(api, index)));
  await createMany(to - from, async (offset) => {
    const index = from + offset;
    const [old, namespace] = [namespaceOf(index % TEMPLATES.length), namespaceOf(index)];
    const { objects, storage, release } = originals[index % TEMPLATES.length]!;
    const moved = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll(old, namespace));
    const bare = ({ metadata: { name, labels, annotations }, ...rest }: Manifest): Manifest =>
      moved({ ...rest, status: undefined, metadata: { name, namespace, labels, annotations } });
    const stored = gunzipSync(Buffer.from(atob(storage.data.release), 'base64'))
      .toString()
      .replaceAll(old, namespace);

    await api.ensureNamespace(namespace);
    await api.applyAll([
      ...objects.map(bare),
      { ...bare(storage), data: { release: btoa(gzipSync(stored).toString('base64')) } },
    ]);
    const copy = bare(release);
    copy.metadata.labels[DETACHED] = 'true';
    copy.spec.chartRef.namespace = old;
    await api.patchStatus(await api.apply(copy), moved(release.status));
  });
}

async function contentsOf(api: Api, index: number) {
  const namespace = namespaceOf(index);
  const lists = await Promise.all([CONFIG_MAP, DEPLOYMENT].map((type) => api.list(type, { namespace })));
  return {
    objects: lists.flat(),
    storage: await api.get(object(SECRET, `${namespace}/sh.helm.release.v1.app.v1`)),
    release: await api.get(object(HELM_RELEASE, `${namespace}/app`)),
  };
}
