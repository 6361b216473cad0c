import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { Json } from '../../support/api.js';
import { ROOT, run, tempDir } from '../../support/processes.js';
import { rendergate } from '../../support/rendergate.js';

test('a controller that crashes fails its test, or the file if the test is concurrent', async () => {
  const report = join(tempDir(), 'report.json');
  const jest = ['--experimental-vm-modules', 'node_modules/jest/bin/jest.js'];
  const flags = ['--testMatch=**/crash-check.fixture.ts', '--json', `--outputFile=${report}`];
  const { code, stderr } = await run(process.execPath, [...jest, ...flags], { cwd: ROOT });
  expect({ code, stderr }).toMatchObject({ code: 1 });

  const [{ assertionResults, message }] = JSON.parse(readFileSync(report, 'utf8')).testResults;
  const verdicts = assertionResults.map(({ title, status, failureMessages }: Json) => [
    title,
    failureMessages.map((text: string) => /^Error: rendergate (.*):/.exec(text)?.[1] ?? text).join() ||
      status,
  ]);
  expect(Object.fromEntries(verdicts)).toEqual({
    stopped: 'passed',
    'killed by the test': 'passed',
    'allowed to crash': 'passed',
    'caught exception': 'logged a bug',
    'uncaught exception': 'logged a bug',
    'killed by another': 'died of SIGKILL',
    'unknown exit code': 'exited 7',
    concurrent: 'passed',
  });
  expect(message).toMatch(/Test suite failed to run\s+rendergate died of SIGHUP/);
});

test.each([
  ['logged a bug', 'process.stdout.write = (text, done) => { if (text) throw new Error(); done(); };'],
  ['died of SIGHUP', "process.kill(process.pid, 'SIGHUP');"],
])('a command that has %s gives no exit code to assert on', async (crash, sabotage) => {
  const preload = join(tempDir(), 'preload.cjs');
  writeFileSync(preload, sabotage);
  const env = { NODE_OPTIONS: `--require=${preload}` };
  await expect(rendergate(['version'], { env })).rejects.toThrow(`rendergate ${crash}`);
});
