// For `npm install --global GIT-URL`, npm runs `npm install` in a temporary clone, and that inherits --global. So it
// installs none of the packages that the build needs, and links the clone to where the result should be unpacked.
import { execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';

if (!existsSync('node_modules/esbuild')) {
  execSync('npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' });
}
await import('./build.js');

const installed = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/rendergate');
const isLink = existsSync(installed) && lstatSync(installed).isSymbolicLink();
if (isLink && realpathSync(installed) === process.cwd() && process.cwd().includes('/_cacache/tmp/')) {
  unlinkSync(installed);
  mkdirSync(installed);
}
