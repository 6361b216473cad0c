/** Which Helm is inside helm-controller: the one that stored a revision, and the one that will run the next upgrade. */
import { arrayAt, stringAt } from '../domain/json.js';
import type { Reader } from '../domain/reads.js';

/** The versions that render differently. Helm 4.2 drops the nulls of a chart's values, which the others keep. */
export type HelmVersion = '3' | '4.1' | '4.2';

/** Helm 4 records how it applied a release. From 4.2 on, it keeps the line ending of a post-rendered file. */
export function helmVersionOf(release: unknown): HelmVersion {
  if (stringAt(release, 'apply_method') === undefined) return '3';
  const hooks = arrayAt(release, 'hooks').map(
    (hook) => `---\n# Source: \n${stringAt(hook, 'manifest') ?? ''}\n`,
  );
  const text = [stringAt(release, 'manifest') ?? '', ...hooks].join('');
  return text === '' || /\n\n(---\n# Source: |$)/.test(text) ? '4.2' : '4.1';
}

/** By the tag of helm-controller's image. Undefined if its Deployment cannot be read, or if several disagree. */
export function runningHelmVersion(reader: Reader, namespace = 'flux-system'): HelmVersion | undefined {
  const listing = reader.list({ apiGroup: 'apps', kind: 'Deployment', namespace }, 'full');
  const containers = (listing.state === 'present' ? listing.items : []).flatMap(({ spec }) =>
    arrayAt(spec, 'template', 'spec', 'containers'),
  );
  const [version, other] = new Set(containers.flatMap((each) => helmInImage(stringAt(each, 'image')) ?? []));
  return other === undefined ? version : undefined;
}

export function helmInImage(image = ''): HelmVersion | undefined {
  const [, minor, patch] = /helm-controller[-\w]*:v?1\.(\d+)\.(\d+)/.exec(image)?.map(Number) ?? [];
  if (minor === undefined || patch === undefined) return undefined;
  if (minor < 5) return '3';
  return minor === 5 && patch < 5 ? '4.1' : '4.2';
}
