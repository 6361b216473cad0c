import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { LIMITS } from '../../../src/domain/trace/limits.js';
import { checkValues } from '../../../src/preview/values-schema.js';
import { pack } from '../../../src/tracer/load/archive.js';
import { filesInFolder } from '../../../src/tracer/load/chart-folder.js';
import { inlineChart } from '../../support/inline-chart.js';

const STRICT = {
  additionalProperties: false,
  required: ['replicas'],
  properties: { replicas: { $ref: '#/definitions/count' }, token: { pattern: '^t-' }, db: {}, global: {} },
  definitions: { count: { type: 'integer' } },
};
const chartWith = (schema: unknown, files = {}) =>
  inlineChart('{{ fail "templates are not rendered" }}', {
    'values.yaml': 'replicas: 1',
    'values.schema.json': JSON.stringify(schema),
    ...files,
  });
const check = (chart: string, values: unknown) =>
  checkValues(chart, values, { limits: LIMITS, signal: new AbortController().signal });

test("values are checked together with the chart's defaults", async () => {
  expect(await check(chartWith(STRICT), { token: 't-1' })).toEqual({});
});

test('a mismatch names the key, and never the value', async () => {
  const { mismatch } = await check(chartWith(STRICT), { replicaCont: 2, token: 'hunter2' });
  expect(mismatch).toMatch(/replicaCont/);
  expect(mismatch).toMatch(/token/);
  expect(mismatch).not.toMatch(/hunter2/);
});

test('the schema of a packed subchart counts under its alias, while the subchart is enabled', async () => {
  const dependency = '{name: app, version: 1.0.0, alias: db, condition: global.db}';
  const chart = chartWith(
    {},
    { 'Chart.yaml': `{apiVersion: v2, name: top, version: 1.0.0, dependencies: [${dependency}]}` },
  );
  mkdirSync(join(chart, 'charts'));
  writeFileSync(join(chart, 'charts/app-1.0.0.tgz'), await pack(filesInFolder(chartWith(STRICT))));
  const values = (db: boolean) => ({ db: { replicas: 'two' }, global: { db } });
  expect((await check(chart, values(true))).mismatch).toMatch(/replicas/);
  expect(await check(chart, values(false))).toEqual({});
});

test('a schema that refers to a URL or a file is not checked, and nothing is fetched', async () => {
  let requests = 0;
  const server = createServer((_, response) => (requests++, response.end('false')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/schema.json`;
  try {
    for (const schema of [
      { allOf: [{ $ref: url }] },
      { $schema: url },
      { $dynamicRef: url },
      { $ref: 'other.json' },
    ])
      expect(await check(chartWith(schema), {})).toEqual({ unchecked: expect.any(String) });
    expect(await check(chartWith({ ...STRICT, $id: url }), {})).toEqual({});
    expect(requests).toBe(0);
  } finally {
    server.close();
  }
});
