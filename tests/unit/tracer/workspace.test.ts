import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { eventually } from '../../support/eventually.js';
import { Child, ROOT, tempDir } from '../../support/processes.js';

const IMPORTS = `import { removeAbandonedWorkspaces, Workspace } from './src/tracer/workspace.js';`;
const OPEN = `await new Promise((open) => Workspace.use({}, undefined, async (space) => {
  open(await space.write('values.json', '{}'));
  await new Promise(() => setInterval(() => {}, 1000));
}));`;
const SWEEP = 'await removeAbandonedWorkspaces();';

async function start(TMPDIR, script) {
  const source = `${IMPORTS} ${script} console.log('done');`;
  const child = new Child(process.execPath, ['--import=tsx', '--input-type=module', '--eval', source], {
    cwd: ROOT,
    env: { TMPDIR, TSX_DISABLE_CACHE: '1' },
  });
  await eventually(() => expect(child.stdout + child.stderr).toBe('done\n'));
  return child;
}

const foldersIn = (folder) => readdirSync(folder).filter((name) => name.startsWith('rendergate-'));

test("a killed process's folder is removed; that of a running one, or of another host, is not", async () => {
  const folder = tempDir();
  const running = await start(folder, OPEN);
  const [inUse] = foldersIn(folder);
  const killed = await start(folder, OPEN);
  await killed.stop('SIGKILL');
  const elsewhere = `rendergate-otherhost-${killed.pid}-abcdef`;
  mkdirSync(join(folder, elsewhere));
  expect(foldersIn(folder)).toHaveLength(3);

  await start(folder, SWEEP);
  expect(foldersIn(folder).sort()).toEqual([inUse, elsewhere].sort());
  await running.stop();
});

test('a folder with our own pid is that of the container before its restart', async () => {
  const folder = tempDir();
  const child = await start(folder, OPEN + SWEEP);
  expect(foldersIn(folder)).toEqual([]);
  await child.stop();
});
