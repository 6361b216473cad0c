/** Makes dist/rendergate, a single executable: a copy of the Node that runs this script, with the bundle inside. */
import { execFileSync } from 'node:child_process';
import { chmod, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execPath, platform } from 'node:process';
import { inject } from 'postject';
import { source } from './build.js';

/** Node looks for its script under these names. */
const RESOURCE = 'NODE_SEA_BLOB';
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

const node = await readFile(execPath);
if (!node.includes(FUSE)) {
  throw new Error(
    `${execPath} cannot be made into a single executable. Use a build of Node from nodejs.org.`,
  );
}

const folder = await mkdtemp('dist/binary-');
try {
  const [main, config, blob, binary] = ['rendergate.cjs', 'config.json', 'blob', 'rendergate'].map((name) =>
    join(folder, name),
  );
  await writeFile(main, `${source}(require)`);
  const settings = {
    main,
    output: blob,
    disableExperimentalSEAWarning: true,
    useCodeCache: true,
  };
  await writeFile(config, JSON.stringify(settings));
  execFileSync(execPath, ['--experimental-sea-config', config], { stdio: 'pipe' });

  await writeFile(binary, node);
  // macOS kills a program that no longer matches its signature.
  if (platform === 'darwin') execFileSync('codesign', ['--remove-signature', binary]);
  await inject(binary, RESOURCE, await readFile(blob), { sentinelFuse: FUSE, machoSegmentName: 'NODE_SEA' });
  if (platform === 'darwin') execFileSync('codesign', ['--sign', '-', binary]);
  await chmod(binary, 0o755);
  await rename(binary, 'dist/rendergate');
} finally {
  await rm(folder, { recursive: true, force: true });
}
