import type { Harm } from '../../domain/trace/harms.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { writesCrds } from './crds.js';
import { deletesInput, endangersData, recreatesData } from './data.js';
import { chartChanged, namespaceTerminating, notServed, refused, unreadableHook } from './failures.js';
import { hookExists, replacesHookObject } from './hook-objects.js';
import { switchedOnByAbsence } from './hooks.js';
import { adopts, overwrites, undoesRemoval } from './overwrite.js';
import { regeneratesKeptSecret, regeneratesUnlisted } from './secrets.js';
import { ifInconclusive } from '../upgrade/experiments.js';

/** A rule reads the upgrade, and may render it with other results for its lookups. It does nothing else. */
type Rule = (upgrade: Upgrade) => Harm[] | Promise<Harm[]>;

const UNCHECKED: Harm = {
  code: 'Unproven',
  detail: 'the chart refused the made-up inputs of a safety check',
};

const RULES: readonly Rule[] = [
  namespaceTerminating,
  chartChanged,
  regeneratesKeptSecret,
  recreatesData,
  endangersData,
  deletesInput,
  notServed,
  refused,
  unreadableHook,
  regeneratesUnlisted,
  adopts,
  overwrites,
  undoesRemoval,
  switchedOnByAbsence,
  writesCrds,
  replacesHookObject,
  hookExists,
];

export async function harmsOf(upgrade: Upgrade): Promise<Harm[]> {
  const harms: Harm[][] = [];
  for (const rule of RULES) harms.push(await ifInconclusive(rule(upgrade), [UNCHECKED]));
  return [...new Set(harms.flat())];
}
