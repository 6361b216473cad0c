import { setImmediate as nextTurn } from 'node:timers/promises';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { isLasting } from '../../domain/trace/failure.js';
import { splitDocuments } from '../../flux/go-yaml/read.js';
import type { Workspace } from '../workspace.js';
import { parseDocument } from './documents.js';
import type { Rendered } from './helm.js';
import { kustomize } from './kustomize.js';
import { isHook, ORIGIN_NAME } from './manifest.js';

/** What Flux's own post-renderer gets, to put its metadata on, and the hooks that never reach it. */
export interface PostRendered {
  readonly manifests: readonly string[];
  readonly hooks: readonly string[];
  readonly untouchedHooks: readonly string[];
  readonly hookFault?: string;
}

/** Writing these out again changes their value: a folded scalar, and a time in `[]` or `{}`, which gets quotes. */
const CHANGED_BY_REWRITE = [
  /[ \t]>[-+\d]{0,2}[ \t]*(#.*)?$/m,
  /\d{4}-\d\d?-\d\d?[Tt ][\d:.Z+-]{5,40} ?[,\]}]/,
];

/** Applies a HelmRelease's `postRenderers` as Flux does, one after the other. */
export async function postRender(
  { manifest, hooks, version, handedOver }: Rendered,
  { postRenderers, postRenderStrategy }: HelmSettings,
  storedHooks: readonly string[],
  space: Workspace,
): Promise<PostRendered> {
  const strategy = version === '3' ? 'nohooks' : (postRenderStrategy ?? defaultStrategy(storedHooks));
  if (handedOver === undefined) {
    // Helm 3 does not reformat its YAML, so kustomize must do that once, as it does in Flux.
    const rewrite = version === '3' && CHANGED_BY_REWRITE.some((pattern) => pattern.test(manifest));
    const manifests = [rewrite ? await kustomize(manifest, space) : manifest];
    return strategy === 'nohooks'
      ? { manifests, hooks: [], untouchedHooks: hooks }
      : { manifests, hooks, untouchedHooks: [] };
  }

  const build = async (documents: readonly string[]): Promise<string[]> => {
    if (documents.length === 0) return [];
    let yaml = documents.join('---\n');
    for (const postRenderer of postRenderers) yaml = await kustomize(yaml, space, postRenderer);
    return [yaml];
  };
  const documents = splitDocuments(handedOver);
  let hookFault: string | undefined;
  const noteFault = (error: unknown): undefined => {
    if (!isLasting(error) || hooks.length === 0) throw error;
    hookFault = error.message;
  };
  if (strategy !== 'nohooks' && strategy !== 'separate') {
    // An odd hook, such as one with an object's name, must not hide what the objects are.
    const manifests = await build(documents).catch(noteFault);
    if (manifests) return { manifests, hooks: [], untouchedHooks: [] };
  }
  const [objects, hooked] = await partition(documents, space);
  const manifests = await build(objects);
  const built = strategy === 'separate' ? await build(hooked).catch(noteFault) : undefined;
  return { manifests, hooks: built ?? [], untouchedHooks: built ? [] : hooks, hookFault };
}

/** The default depends on helm-controller's UseHelm3Defaults, which shows in whether the stored hooks have Flux's labels. */
function defaultStrategy(storedHooks: readonly string[]): string {
  return storedHooks.every((hook) => hook.includes(ORIGIN_NAME)) ? 'combined' : 'nohooks';
}

async function partition(documents: readonly string[], space: Workspace): Promise<[string[], string[]]> {
  const [objects, hooks]: [string[], string[]] = [[], []];
  for (const text of documents) {
    const hooked =
      text.includes('helm.sh/hook') && (await parseDocument(text, 'kustomize', space)).some(isHook);
    (hooked ? hooks : objects).push(text);
    await nextTurn();
  }
  return [objects, hooks];
}
