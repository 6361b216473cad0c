import { arrayAt, field } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Workspace } from '../workspace.js';
import { runContained } from './subprocess.js';

/** One build, as Flux runs it for the `kustomize` of a post-renderer. Without one, it only reformats the YAML. */
export async function kustomize(yaml: string, space: Workspace, postRenderer?: unknown): Promise<string> {
  const kustomization = {
    resources: ['manifest.yaml'],
    sortOptions: { order: 'fifo' },
    // Only these fields: a patch's `path` could name a URL.
    patches: arrayAt(postRenderer, 'patches').map((patch) => pick(patch, 'patch', 'target')),
    images: arrayAt(postRenderer, 'images').map((image) =>
      pick(image, 'name', 'newName', 'newTag', 'digest'),
    ),
  };
  const folder = space.unique('kustomize');
  await space.write(`${folder}/manifest.yaml`, yaml);
  await space.write(`${folder}/kustomization.yaml`, JSON.stringify(kustomization));
  const exit = await space.inSlot(() =>
    runContained(space, { program: 'kustomize', args: ['build', folder] }),
  );
  if (exit.ok) return exit.stdout;
  const what =
    postRenderer === undefined ? 'kustomize rejects the manifest' : 'a post-renderer of the release fails';
  throw new TraceFailure('RenderFailed', what, 'lasting');
}

function pick(value: unknown, ...keys: readonly string[]): unknown {
  return Object.fromEntries(keys.map((key) => [key, field(value, key)]));
}
