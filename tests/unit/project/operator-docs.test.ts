import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { OTHER_REASONS, REASONS, type ReasonRow } from '../../../src/domain/reasons.js';
import { STOCK } from '../../../src/gates/cozystack/settings.js';
import type { Json } from '../../support/api.js';
import { only, renderChart } from '../../support/chart.js';
import { ROOT } from '../../support/processes.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const runbook = read('docs/runbook.md');
const rules: Json[] = parse(read('charts/rendergate/alerts/rules.yaml')).groups[0].rules;
const alerts = rules.map(({ alert }) => alert);

const firstGroups = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, found]) => found);
const rows: [string, ReasonRow][] = Object.entries(REASONS);

test('the runbook explains every reason once, with the state and the remedy that the views give', () => {
  const cells = firstGroups(runbook.split('\n## Reasons\n')[1]!, /^\| (`.*)\|$/gm).map((row) =>
    row!.split('|').map((cell) => cell.trim()),
  );
  expect(cells.map((row) => (row.length === 4 ? [row[0], row[1], row[3]] : [row[0]]))).toEqual([
    ...rows.map(([reason, { standing, remedy = '' }]) => [`\`${reason}\``, standing, remedy]),
    ...OTHER_REASONS.map((reason) => [`\`${reason}\``]),
  ]);
});

test('every alert has a section in the runbook, and a row that links to it', () => {
  expect(firstGroups(runbook, /^### (Rendergate\w+)$/gm)).toEqual(alerts);
  expect(firstGroups(read('docs/metrics.md'), /^\| \[\w+\]\(runbook\.md#(\w+)\)/gm)).toEqual(
    alerts.map((alert) => alert.toLowerCase()),
  );
});

test.each(rules)('$alert names one command', ({ annotations }) => {
  expect(annotations.description.match(/`.*?`/g)).toEqual([expect.stringMatching(/rendergate|kubectl/)]);
});

test.each<[string, (row: ReasonRow, reason: string) => unknown]>([
  [
    'RendergateCannotEvaluate',
    ({ standing, quiet }, reason) => standing === 'unknown' && !quiet && reason !== 'RecordOutdated',
  ],
  ['RendergateObjectsMissing', ({ standing, quiet }) => standing !== 'unknown' && quiet],
])('the reasons that %s lists are those of the table', (name, isListed) => {
  const { expr } = rules.find(({ alert }) => alert === name);
  const wanted = rows.filter(([reason, row]) => isListed(row, reason)).map(([reason]) => reason);
  for (const list of firstGroups(expr, /reason[=!]~"(.*?)"/g))
    expect(list!.split('|').sort()).toEqual(wanted.sort());
  expect.hasAssertions();
});

test("the chart, the executable and the docs agree on Cozystack's stock names", async () => {
  const { spec } = only(await renderChart({ cozystack: { enabled: true } }), 'Deployment');
  const { env } = spec.template.spec.containers[0];
  expect(Object.fromEntries(env.map(({ name, value }: Json) => [name, value]))).toEqual(STOCK);
  const rows = read('docs/cozystack.md').matchAll(/`(BACKUP_\w+)` +\| `(.*?)`/g);
  expect(Object.fromEntries([...rows].map(([, name, value]) => [name, value]))).toEqual(STOCK);
});
