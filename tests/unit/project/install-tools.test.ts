import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from '@jest/globals';
import { create } from 'tar';
import { output, ROOT, run, tempDir } from '../../support/processes.js';

const BASICS =
  'awk bash cat chmod cp dirname find gzip install ln mkdir mktemp rm sha256sum shasum tar tr'.split(' ');

let dir: string;
const script = (path: string, body: string) =>
  writeFileSync(join(dir, path), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
const install = (...tools: string[]) =>
  run(join(dir, 'tests/support/install-tools.sh'), tools, { env: { PATH: join(dir, 'bin') } });

/** A copy of the script on a PATH without conda or a network: its `curl` serves one helm archive from a folder. */
beforeEach(async () => {
  dir = tempDir('tools');
  for (const folder of ['bin', 'tests/support', 'linux-amd64'])
    mkdirSync(join(dir, folder), { recursive: true });
  copyFileSync(join(ROOT, 'tests/support/install-tools.sh'), join(dir, 'tests/support/install-tools.sh'));
  const paths = await output('sh', ['-c', 'for name; do command -v $name || true; done', 'sh', ...BASICS]);
  for (const path of paths.trim().split('\n')) symlinkSync(path, join(dir, 'bin', path.split('/').pop()!));
  script('bin/uname', 'if [ $1 = -s ]; then echo Linux; else echo x86_64; fi');
  script('bin/curl', `if [ "$5" = --output ]; then cp ${dir}/helm.tgz "$6"; else cat ${dir}/sum; fi`);
  script('linux-amd64/helm', 'echo v4.2.0');
  await create({ gzip: true, cwd: dir, file: join(dir, 'helm.tgz') }, ['linux-amd64']);
  const sum = createHash('sha256').update(readFileSync(join(dir, 'helm.tgz')));
  writeFileSync(join(dir, 'sum'), `${sum.digest('hex')}\n`);
});

test('installs nothing when PATH has the tool', async () => {
  script('bin/helm', 'echo v4.3.1');
  expect(await install('helm')).toMatchObject({ code: 0, stderr: '' });
  expect(existsSync(join(dir, '.tools'))).toBe(false);
});

test.each(['v3.19.0', 'v4.1.1'])('downloads Helm 4.2 when PATH has %s', async (version) => {
  script('bin/helm', `echo ${version}`);
  expect((await install('helm')).code).toBe(0);
  expect(await output(join(dir, '.tools/bin/helm'), [])).toBe('v4.2.0\n');
  expect(readdirSync(join(dir, '.tools'))).toEqual(['bin']);
});

test.each(['helm3', 'helm4.1'])('installs %s under that name, beside helm', async (name) => {
  script('bin/helm', 'echo v4.2.0');
  const version = name.slice('helm'.length);
  expect(await install(name)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`helm-v${version}.`),
  });
  expect(readdirSync(join(dir, '.tools/bin'))).toEqual([name]);
});

test('takes an installed Chrome for chromium, and says so when there is no browser to be had', async () => {
  expect(await install('chromium')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Install Chromium'),
  });
  script('bin/google-chrome', 'echo "Chrome $1"');
  expect((await install('chromium')).code).toBe(0);
  expect(await output(join(dir, '.tools/bin/chromium'), ['--version'])).toBe('Chrome --version\n');
});

test('turns to the download when conda fails', async () => {
  script('bin/conda', 'exit 1');
  expect((await install('helm')).code).toBe(0);
  expect(readdirSync(join(dir, '.tools/bin'))).toEqual(['helm']);
});

test('refuses a download that does not match its checksum', async () => {
  writeFileSync(join(dir, 'sum'), `${'0'.repeat(64)}\n`);
  expect(await install('helm')).toMatchObject({ code: 1, stderr: expect.stringContaining('does not match') });
  expect(readdirSync(join(dir, '.tools/bin'))).toEqual([]);
});

test('refuses a tool that it does not know', async () => {
  expect(await install('hlem')).toMatchObject({ code: 1, stderr: 'install-tools: unknown tool: hlem\n' });
});
