import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from '@jest/globals';
import { freePort } from '../../support/ports.js';
import { tempDir } from '../../support/processes.js';
import { Controller } from '../../support/rendergate.js';

// crash-check.test.ts runs these. They assert nothing, so only the crash check can fail them.

/** A controller whose API server is down, with `sabotage` as its handler of SIGUSR2. */
async function start(sabotage = '', mayCrash = false): Promise<Controller> {
  const dir = tempDir();
  const [kubeconfig, preload] = [join(dir, 'kubeconfig'), join(dir, 'preload.cjs')];
  const config = {
    clusters: [{ name: 'down', cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
    users: [{ name: 'down', user: { token: 'none' } }],
    contexts: [{ name: 'down', context: { cluster: 'down', user: 'down' } }],
    'current-context': 'down',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  writeFileSync(preload, `process.on('SIGUSR2', () => { ${sabotage} });`);
  const controller = new Controller({ kubeconfig, mayCrash, env: { NODE_OPTIONS: `--require=${preload}` } });
  await controller.url('probes');
  return controller;
}

async function dieOf(sabotage: string, mayCrash?: boolean): Promise<void> {
  const controller = await start(sabotage, mayCrash);
  controller.signal('SIGUSR2');
  await controller.exited;
}

test('stopped', async () => void (await (await start()).stop()));

test('killed by the test', async () => void (await (await start()).stop('SIGKILL')));

test('allowed to crash', () => dieOf('throw new Error()', true));

test('caught exception', async () => {
  // Every scrape asks for the memory in use.
  const controller = await start(`
    process.memoryUsage = () => ({ get heapTotal() { throw new Error(); } });
    console.error('{"msg":"sabotaged"}');`);
  controller.signal('SIGUSR2');
  await controller.logged({ msg: 'sabotaged' });
  await controller.metrics();
  await controller.stop();
});

test('uncaught exception', () => dieOf('throw new Error()'));

test('killed by another', () => dieOf("process.kill(process.pid, 'SIGKILL')"));

test('unknown exit code', () => dieOf('process.exit(7)'));

test.concurrent('concurrent', () => dieOf("process.kill(process.pid, 'SIGHUP')"));
