import { expect, test } from '@jest/globals';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, run, tempDir } from '../../support/processes.js';

/** Runs the script with tools that only note their call and their kubeconfig. The named call fails. */
async function runFailingAt(failing: string) {
  const bin = tempDir('bin');
  const tool = `#!/bin/sh
echo "\${0##*/} $1|$KUBECONFIG$HELM_KUBEAPISERVER" >> '${bin}/calls'
[ "\${0##*/} $1" != '${failing}' ]`;
  for (const name of ['docker', 'kind', 'kubectl', 'helm', 'flux', 'node']) {
    writeFileSync(join(bin, name), tool, { mode: 0o755 });
  }
  const env = {
    PATH: bin + delimiter + process.env.PATH,
    KUBECONFIG: 'users-own',
    HELM_KUBEAPISERVER: 'users-own',
  };
  const exit = await run(join(ROOT, 'tests/e2e/run.sh'), [], { env });
  return { ...exit, calls: readFileSync(join(bin, 'calls'), 'utf8').trim().split('\n') };
}

test('without a Docker engine, make e2e says so and fails', async () => {
  const { code, stderr, calls } = await runFailingAt('docker info');
  expect(code).toBe(1);
  expect(stderr).toContain('no Docker engine');
  expect(calls).toHaveLength(1);
});

test("a failed story fails make e2e, which deletes its cluster and never uses the user's", async () => {
  const { code, calls } = await runFailingAt('node --import');
  expect(code).toBe(1);
  expect(calls).toContainEqual(expect.stringMatching(/^kind delete/));
  expect(calls.slice(1).filter((call) => !call.endsWith('/kubeconfig'))).toEqual([]);
});
