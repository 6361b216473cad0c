import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { Json } from '../../support/api.js';
import { ROOT, run, tempDir } from '../../support/processes.js';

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
