import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { REASONS } from '../../../src/domain/reasons.js';
import { STOCK } from '../../../src/gates/cozystack/settings.js';
import type { Json } from '../../support/api.js';
import { only, renderChart } from '../../support/chart.js';
import { ROOT } from '../../support/processes.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const runbook = read('docs/runbook.md');
const rules: Json[] = parse(read('charts/rendergate/alerts/rules.yaml')).groups[0].rules;
const alerts = rules.map(({ alert }) => alert);

const firstGroups = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, found]) => found);
/** The rows that have a reason, a meaning and a remedy. */
const reasonsIn = (text: string) => firstGroups(text, /^\| `(\w+)` +\| \S.* \| \S.* \|$/gm);

test('the runbook explains every reason, once', () => {
  expect(reasonsIn(runbook.split('\n## Reasons\n')[1]!).sort()).toEqual([...REASONS].sort());
});

test('every alert has a section in the runbook, and a row that links to it', () => {
  expect(firstGroups(runbook, /^### (Rendergate\w+)$/gm)).toEqual(alerts);
  expect(firstGroups(read('docs/metrics.md'), /^\| \[\w+\]\(runbook\.md#(\w+)\)/gm)).toEqual(
    alerts.map((alert) => alert.toLowerCase()),
  );
});

test('RendergateCannotEvaluate selects every reason for which a gate cannot conclude', () => {
  const section = runbook.split('\n### ').find((text) => text.startsWith('The gate cannot conclude'));
  const { expr } = rules.find(({ alert }) => alert === 'RendergateCannotEvaluate');
  expect(firstGroups(expr, /reason=~"(.*)"/g)).toEqual([reasonsIn(section!).join('|')]);
});

test("the chart, the executable and the docs agree on Cozystack's stock names", async () => {
  const { spec } = only(await renderChart({ cozystack: { enabled: true } }), 'Deployment');
  const { env } = spec.template.spec.containers[0];
  expect(Object.fromEntries(env.map(({ name, value }: Json) => [name, value]))).toEqual(STOCK);
  const rows = read('docs/cozystack.md').matchAll(/`(BACKUP_\w+)` +\| `(.*?)`/g);
  expect(Object.fromEntries([...rows].map(([, name, value]) => [name, value]))).toEqual(STOCK);
});
