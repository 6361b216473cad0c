import { TraceFailure } from '../../domain/trace/failure.js';
import type { ReleaseState } from '../../flux/release-state.js';
import type { Context } from '../request.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { diffOf } from './diff.js';
import { storedSecrets, type Origins } from './origins.js';
import { substitutedSecrets } from './substituted.js';

/** A unified diff with Secret values masked, or why there is none. */
export type Diff = { readonly text: string } | { readonly unavailable: string };

/** Nothing is shown if it cannot be found out what is secret. */
export async function showDiff(
  { upgrade, origins }: { readonly upgrade?: Upgrade; readonly origins?: Origins },
  state: ReleaseState,
  { settings, sources, request }: Pick<Context, 'settings' | 'sources' | 'request'>,
): Promise<Diff> {
  if (upgrade === undefined) return { unavailable: 'no upgrade was rendered to compare with' };
  try {
    const stored = [
      'deployed' in state && state.deployed?.values,
      state.type === 'failed' && state.failed.values,
    ];
    const secrets = [
      ...(origins?.secrets ?? (await storedSecrets(stored, settings, sources.hub))),
      ...substitutedSecrets(request.substituted, upgrade, stored),
    ];
    return { text: await diffOf(upgrade, { ...origins, secrets }) };
  } catch (error) {
    return { unavailable: error instanceof TraceFailure ? error.message : 'it failed unexpectedly' };
  }
}
