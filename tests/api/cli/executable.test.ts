import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { run, tempDir } from '../../support/processes.js';
import { EXECUTABLE } from '../../support/rendergate.js';

/** Runs `version`, and prints what V8 says of the saved code. */
function start(executable: string) {
  const spy = join(tempDir(), 'spy.cjs');
  writeFileSync(
    spy,
    `const vm = require('node:vm');
    vm.Script = class extends vm.Script {
      constructor(...args) {
        super(...args);
        console.error('rejected: ' + this.cachedDataRejected);
      }
    };`,
  );
  return run(process.execPath, ['--require', spy, executable, 'version']);
}

test('V8 takes the code that the build has saved', async () => {
  expect(await start(EXECUTABLE)).toMatchObject({ code: 0, stderr: 'rejected: false\n' });
});

test('the executable runs without that code', async () => {
  const copy = join(tempDir(), 'rendergate.cjs');
  copyFileSync(EXECUTABLE, copy);
  expect(await start(copy)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^rendergate \d/),
    stderr: 'rejected: undefined\n',
  });
});
