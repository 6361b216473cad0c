import { once } from 'node:events';
import { copyFileSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { run, tempDir } from '../../support/processes.js';
import { EXECUTABLE, rendergate } from '../../support/rendergate.js';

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

test('the SOCKS client, which the build loads on demand, reaches its proxy', async () => {
  const greetings: number[] = [];
  const proxy = createServer((socket) =>
    socket.once('data', (data) => (greetings.push(data[0]!), socket.destroy())),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const kubeconfig = join(tempDir(), 'kubeconfig');
  const cluster = { server: `https://${address}`, 'proxy-url': `socks5://${address}` };
  const contexts = [{ name: 'a', context: { cluster: 'a' } }];
  writeFileSync(
    kubeconfig,
    JSON.stringify({ 'current-context': 'a', contexts, clusters: [{ name: 'a', cluster }] }),
  );
  const { code } = await rendergate(['status', `--kubeconfig=${kubeconfig}`]).finally(() => proxy.close());
  expect([code, greetings[0]]).toEqual([2, 5]);
});
