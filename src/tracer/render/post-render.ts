import { arrayAt, field } from '../../domain/json.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { isLasting, TraceFailure } from '../failure.js';
import type { Rendered } from './helm.js';
import { runContained } from './subprocess.js';
import type { Workspace } from '../workspace.js';

/** Applies a HelmRelease's `postRenderers` as Flux does, one after the other. */
export async function postRender(
  { manifest, hooks }: Pick<Rendered, 'manifest' | 'hooks'>,
  { postRenderers: stages, postRenderStrategy }: HelmSettings,
  space: Workspace,
): Promise<string> {
  if (stages.length === 0) return kustomize(manifest, space);

  const run = async (yaml: string): Promise<string> => {
    for (const stage of stages) yaml = await kustomize(yaml, space, stage);
    return yaml;
  };
  if (hooks.length === 0 || postRenderStrategy === 'nohooks') return run(manifest);
  // A patch may name a hook, or make a plain object of one. Whether Flux shows them to it hangs on a feature gate.
  return run([manifest, ...hooks].join('\n---\n')).catch((error: unknown) => {
    if (!isLasting(error)) throw error;
    return run(manifest);
  });
}

/** Flux sends every manifest through kustomize, which rewrites some values: `0644` is octal to it. */
export async function kustomize(yaml: string, space: Workspace, stage?: unknown): Promise<string> {
  if (!/^(?!---)[ \t]*[^#\s]/m.test(yaml)) return '';
  const kustomization = {
    resources: ['manifest.yaml'],
    sortOptions: { order: 'fifo' },
    // Only these fields: a patch's `path` could name a URL.
    patches: arrayAt(stage, 'patches').map((patch) => pick(patch, 'patch', 'target')),
    images: arrayAt(stage, 'images').map((image) => pick(image, 'name', 'newName', 'newTag', 'digest')),
  };
  const folder = space.unique('kustomize');
  await space.write(`${folder}/manifest.yaml`, yaml);
  await space.write(`${folder}/kustomization.yaml`, JSON.stringify(kustomization));
  const exit = await runContained(space, { program: 'kustomize', args: ['build', folder] });
  if (exit.ok) return exit.stdout;
  const what =
    stage === undefined ? 'kustomize refuses the manifest' : 'a post-renderer of the release fails';
  throw new TraceFailure('RenderFailed', what, 'lasting');
}

function pick(value: unknown, ...keys: readonly string[]): unknown {
  return Object.fromEntries(keys.map((key) => [key, field(value, key)]));
}
