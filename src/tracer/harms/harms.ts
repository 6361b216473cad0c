import type { Harm } from '../../domain/trace/plan.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { deletesInput, recreatesData } from './data.js';
import { chartChanged, namespaceTerminating, notServed, otherHelm, refused } from './failures.js';
import { fallsBack } from './fall-back.js';
import { runsNewHook } from './hooks.js';
import { adopts, overwrites } from './overwrite.js';
import { regenerates, regeneratesKeptSecret } from './secrets.js';

/** A rule reads the upgrade, and may ask for a render of it on other answers. It does nothing else. */
type Rule = (upgrade: Upgrade) => readonly Harm[] | Promise<readonly Harm[]>;

/** The gravest comes first. docs/harm.md has a row for each. */
const RULES: readonly Rule[] = [
  namespaceTerminating,
  chartChanged,
  regeneratesKeptSecret,
  recreatesData,
  deletesInput,
  notServed,
  refused,
  otherHelm,
  fallsBack,
  regenerates,
  adopts,
  overwrites,
  runsNewHook,
];

/** A release with thousands of objects could break one rule as often. */
const MOST_PER_RULE = 20;

export async function harmsOf(upgrade: Upgrade): Promise<Harm[]> {
  const harms: Harm[] = [];
  for (const rule of RULES) {
    const found = await rule(upgrade);
    // One of each kind stays, or a gate could allow all that is left.
    harms.push(
      ...found.filter(
        ({ reason, permit }, index) =>
          index < MOST_PER_RULE ||
          found.findIndex((first) => first.reason === reason && first.permit === permit) === index,
      ),
    );
  }
  return harms;
}
