/** Which Helm is inside helm-controller: the one that stored a revision, and the one that will run the next upgrade. */
import { isAtLeast, type HelmController } from '../domain/helm-controller.js';
import { arrayAt, stringAt } from '../domain/json.js';

/** The versions that render differently. From 4.2 on, Helm drops the nulls of a chart's values, which the others keep. */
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

/** Undefined if helm-controller's own version is not known. */
export function helmIn(controller: HelmController): HelmVersion | undefined {
  if (controller.version === undefined) return undefined;
  if (isAtLeast(controller, 5, 5)) return '4.2';
  return isAtLeast(controller, 5) ? '4.1' : '3';
}
