import { field } from '../../domain/json.js';
import { readValues } from '../../flux/values.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { scalarsOf } from './scalars.js';

/** A shorter value is part of many texts by chance, so it counts only as a whole word. */
const LONG = 4;

/** The substituted values, and the Helm values and looked-up values that have one in them. `stored` are the old values. */
export function substitutedSecrets(
  substituted: readonly string[] = [],
  { subject, lookups }: Upgrade,
  stored: readonly unknown[],
): string[] {
  // Flux substitutes into the text of a manifest, so a value may be quoted, or be a whole list or map.
  const values = substituted
    .flatMap((text) => [text, ...scalarsOf(readValues(`value: ${text}`))])
    .filter(Boolean);
  const isSecret = (text: string): boolean =>
    values.some(
      (value) =>
        (value.length >= LONG ? text : text.split(/[^\p{L}\p{N}]+/u)).includes(value) || text === value,
    );
  // The Secret may have had another value when the release was stored, so what a secret replaces is secret too.
  const replaced = (now: unknown, old: unknown): string[] => {
    if (!scalarsOf(now).some(isSecret)) return [];
    if (typeof now !== 'object' || now === null || Array.isArray(now)) {
      const open = new Set(scalarsOf(now));
      return scalarsOf(old).filter((text) => !open.has(text));
    }
    return Object.entries(now).flatMap(([key, item]) => replaced(item, field(old, key)));
  };
  const current = subject.release.values;
  const found = lookups.flatMap(({ objects }) =>
    objects.flatMap((each) => [field(each, 'data'), field(each, 'spec')]),
  );
  return [
    ...values,
    ...scalarsOf([current, stored, found]).filter(isSecret),
    ...stored.flatMap((old) => replaced(current, old)),
  ];
}
