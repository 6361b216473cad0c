import { Parser } from 'tar';
import { parse } from 'yaml';
import type { Api, Json, Manifest } from './api.js';
import { CRD, parseManifests } from './crds.js';
import { eventually } from './eventually.js';
import { originLabels, type Action } from './helm.js';
import { merge } from './stand-in-values.js';

/**
 * Writes the CRDs of a chart's `crds/` folders, as Flux does before each install and upgrade. An unset policy is
 * Create. Create spares a CRD that exists only under client-side apply: server-side apply overwrites it.
 */
export async function applyCrds(api: Api, action: Action): Promise<void> {
  const { release, name, archive, values, serverSide } = action;
  const policy = release.spec[name]?.crds ?? 'Create';
  if (policy === 'Skip') return;
  for (const crd of crdsOf(await unpack(archive), values)) {
    crd.metadata.labels = { ...crd.metadata.labels, ...originLabels(release) };
    if (serverSide) await api.apply(crd);
    else {
      const live = await api.find(crd);
      if (!live) await api.create(crd);
      else if (policy === 'CreateReplace') await api.replace(crd, live.metadata.resourceVersion);
    }
    await eventually(async () =>
      (await api.get(crd)).status.conditions.some(
        ({ type, status }: Json) => type === 'Established' && status === 'True',
      ),
    );
  }
}

/** Of subcharts, this knows those that are folders, and a `condition` in the top chart that turns one off. */
function crdsOf(files: Map<string, string>, values: Json): Manifest[] {
  const paths = [...files.keys()].filter((path) => /^(charts\/[^/]+\/)*crds\/.*\.(ya?ml|json)$/.test(path));
  if (paths.length === 0) return [];
  const all = merge(parse(files.get('values.yaml') ?? '') ?? {}, values);
  const { dependencies = [] } = parse(files.get('Chart.yaml')!);
  const disabled = dependencies.filter(
    ({ condition = '' }) => condition.split('.').reduce((map, key) => map?.[key], all) === false,
  );
  return paths
    .filter((path) => !disabled.some(({ name }: Json) => path.startsWith(`charts/${name}/`)))
    .flatMap((path) => parseManifests(files.get(path)!))
    .filter(({ kind }) => kind === CRD.kind);
}

/** The files of a chart archive, by their path in the chart. */
function unpack(archive: Buffer): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  return new Promise((resolve, reject) => {
    new Parser({
      onReadEntry: (entry) => {
        const chunks: Buffer[] = [];
        entry.on('data', (chunk) => chunks.push(chunk));
        entry.on('end', () =>
          files.set(entry.path.replace(/^[^/]*\//, ''), Buffer.concat(chunks).toString()),
        );
      },
    })
      .on('end', () => resolve(files))
      .on('error', reject)
      .end(archive);
  });
}
