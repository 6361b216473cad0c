import { TraceFailure } from '../../domain/trace/failure.js';
import type { ReleaseState } from '../../flux/release-state.js';
import type { Context } from '../request.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { diffOf } from './diff.js';
import { originsOf, type Origins } from './origins.js';

/** A unified diff with Secret values masked, or why there is none. */
export type Diff = { readonly text: string } | { readonly unavailable: string };

/** Where it cannot be found out what is secret, nothing is shown. */
export async function showDiff(
  { upgrade, origins }: { readonly upgrade?: Upgrade; readonly origins?: Origins },
  state: ReleaseState,
  context: Context,
): Promise<Diff> {
  if (upgrade === undefined) return { unavailable: 'no upgrade was rendered to compare with' };
  try {
    return { text: diffOf(upgrade, origins ?? (await originsOf(upgrade, state, context))) };
  } catch (error) {
    return { unavailable: error instanceof TraceFailure ? error.message : 'making it failed unexpectedly' };
  }
}
