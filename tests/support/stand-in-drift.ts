import { isDeepStrictEqual } from 'node:util';
import type { Api, Json, Manifest } from './api.js';
import { objectsOf } from './helm.js';

const OPT_OUT = 'helm.toolkit.fluxcd.io/driftDetection';

/**
 * Tells whether the live objects have drifted from a stored revision, and corrects them in the mode `enabled`.
 * As in Flux, an object has drifted if it is gone, or if applying it again would change it.
 */
export async function handleDrift(api: Api, revision: Json, { mode, ignore = [] }: Json): Promise<boolean> {
  let drifted = false;
  for (const desired of objectsOf(revision).map((item) => withHelmMetadata(item, revision))) {
    const ignored: string[] = ignore
      .filter(({ target }: Json) => selects(target, desired))
      .flatMap(({ paths }: Json) => paths);
    const { labels, annotations } = desired.metadata;
    if (ignored.includes('') || [labels[OPT_OUT], annotations[OPT_OUT]].includes('disabled')) continue;

    const live = await api.find(desired);
    if (!live) {
      drifted = true;
      if (mode === 'enabled') await api.create(desired);
      continue;
    }
    const corrected = await api.apply(desired, { dryRun: true });
    for (const pointer of ignored) copyField(pointer, live, corrected);
    if (isDeepStrictEqual(contentOf(live), contentOf(corrected))) continue;
    drifted = true;
    delete corrected.metadata.managedFields;
    if (mode === 'enabled') await api.replace(corrected, live.metadata.resourceVersion);
  }
  return drifted;
}

function withHelmMetadata({ metadata, ...item }: Manifest, { name, namespace }: Json): Manifest {
  const labels = { ...metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
  const annotations = {
    ...metadata.annotations,
    'meta.helm.sh/release-name': name,
    'meta.helm.sh/release-namespace': namespace,
  };
  return { ...item, metadata: { ...metadata, labels, annotations } };
}

/** Of a rule's target, this knows the kind and the name. */
function selects({ kind = '.*', name = '.*' }: Json = {}, item: Manifest): boolean {
  return new RegExp(`^(${kind})$`).test(item.kind) && new RegExp(`^(${name})$`).test(item.metadata.name);
}

function contentOf({ metadata: { labels, annotations }, ...rest }: Manifest): Json {
  return { ...rest, status: undefined, labels, annotations };
}

function copyField(pointer: string, from: Json, to: Json): void {
  const keys = pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const last = keys.pop()!;
  const [source, target] = [from, to].map((item) => keys.reduce((map, key) => map?.[key], item));
  if (!target) return;
  if (source?.[last] === undefined) delete target[last];
  else target[last] = source[last];
}
