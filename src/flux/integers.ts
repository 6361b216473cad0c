import type { HelmSettings } from '../domain/helm-settings.js';
import { valueAt, type Path } from '../domain/paths.js';

/** What the HelmRelease CRD allows. It has none of the characters that separate `--set` assignments. */
const TARGET_PATH = /^(?:[\w./\\-]|\[\d{1,5}])+$/;
const STEP = /\[(\d+)]|((?:\\.|[^.[\\])+)/g;

/**
 * Flux reads a `valuesFrom` with a `targetPath` as `--set` does, so a whole number there is an integer to the chart.
 * From a values file it would be a float, and a million would print as 1e+06. This gives the `--set` assignments.
 */
export function integerAssignments({ valuesFrom }: HelmSettings, values: unknown): string[] {
  return valuesFrom.flatMap(({ targetPath: target = '' }) => {
    if (!TARGET_PATH.test(target)) return [];
    const value = valueAt(values, pathOf(target));
    const items: readonly unknown[] = Array.isArray(value) ? value : [value];
    return items.flatMap((item, index) =>
      Number.isSafeInteger(item) || typeof item === 'bigint'
        ? `${target}${items === value ? `[${index}]` : ''}=${String(item)}`
        : [],
    );
  });
}

function pathOf(target: string): Path {
  return [...target.matchAll(STEP)].map(([, index, key]) => key?.replace(/\\(.)/g, '$1') ?? Number(index));
}
