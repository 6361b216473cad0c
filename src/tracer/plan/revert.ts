import { isDeepStrictEqual } from 'node:util';
import { valueAt } from '../../domain/paths.js';
import { bodyOf } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** Whether every reason to force only puts back what the revision before the stored one had. */
export async function isRevert({ subject, effects }: Upgrade): Promise<boolean> {
  const due = effects.filter((effect) => effect.due);
  if (due.length === 0 || due.some(({ action }) => action === 'Restore')) return false;
  const previous = await subject.previous().catch(() => undefined);
  if (previous === undefined) return false;
  const before = new Map(previous.objects.map((object) => [object.id, object]));
  return due.every(({ paths, tracked: { stored, next } }) => {
    const old = before.get((next ?? stored)?.id ?? '');
    if (old === undefined || next === undefined) return old === next;
    return paths.every((path) => isDeepStrictEqual(valueAt(bodyOf(old), path), valueAt(bodyOf(next), path)));
  });
}
