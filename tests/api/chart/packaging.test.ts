import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BackupStory } from '../../support/backup-story.js';
import { Cluster } from '../../support/cluster.js';
import { BACKUP_KINDS, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { Child, output, ROOT, tempDir } from '../../support/processes.js';
import { BUG } from '../../support/rendergate.js';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

let cluster: Cluster;
let flux: Flux;

beforeAll(async () => {
  cluster = await Cluster.start();
  await installCrds(cluster.api, BACKUP_KINDS);
  flux = await Flux.start(cluster);
});

afterAll(async () => {
  await flux?.stop();
  await cluster?.stop();
});

/** npm alone gets the user's environment: it needs their registry, proxy and cache, but not the settings of `npm run`. */
function npm(cwd: string, ...args: string[]): Promise<string> {
  const own = Object.entries(process.env).filter(
    ([name]) => !/^npm_config_(local_prefix|loglevel)$/.test(name),
  );
  const quiet = ['--prefer-offline', '--no-audit', '--no-fund'];
  return output('npm', [...args, ...quiet], { cwd, env: Object.fromEntries(own) });
}

/** The files that a commit of the working tree would hold. Building here leaves the other tests' bundle alone. */
async function copyOfSources(): Promise<string> {
  const copy = tempDir('sources');
  const list = ['-c', `safe.directory=*`, 'ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const files = (await output('git', list, { cwd: ROOT })).split('\0');
  for (const file of files.filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(copy, file));
  }
  return copy;
}

async function tarball(): Promise<string> {
  const [sources, destination] = [await copyOfSources(), tempDir('tarball')];
  symlinkSync(join(ROOT, 'node_modules'), join(sources, 'node_modules'));
  await npm(sources, 'pack', `--pack-destination=${destination}`);
  return join(destination, readdirSync(destination)[0]!);
}

async function gitUrl(): Promise<string> {
  const cwd = await copyOfSources();
  // npm installs every package of a git dependency in order to build it. These take longest, and no build needs them.
  const manifest = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8'));
  for (const name of Object.keys(manifest.devDependencies))
    if (/jest|eslint|swc|prettier|typescript|tsx|fast-check/.test(name))
      delete manifest.devDependencies[name];
  writeFileSync(join(cwd, 'package.json'), JSON.stringify(manifest));
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@invalid'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '--message=Test']]) {
    await output('git', args, { cwd });
  }
  return `git+file://${cwd}`;
}

test.each([
  ['tarball', tarball],
  ['git-url', gitUrl],
])(
  'installed from a %s, the package brings its chart and repairs a release',
  async (name, source) => {
    const project = tempDir('project');
    writeFileSync(join(project, 'package.json'), '{}');
    await npm(project, 'install', await source());
    // The bundle holds all that it needs.
    expect(readdirSync(join(project, 'node_modules')).filter((each) => !each.startsWith('.'))).toEqual([
      'rendergate',
    ]);
    const bin = join(project, 'node_modules/.bin/rendergate');
    expect(await output(bin, ['version'])).toContain(version);
    const chart = join(project, 'node_modules/rendergate/charts/rendergate');
    expect(await output('helm', ['template', chart])).toContain('kind: Deployment');

    const story = await new BackupStory(flux, name).installHealthy();
    await cluster.api.delete(story.strategies[0]);
    const flags = ['--metrics-bind-address=0', '--health-probe-bind-address=127.0.0.1:0'];
    const env = { ...story.env, KUBECONFIG: cluster.kubeconfig };
    const controller = new Child(bin, ['run', ...flags], { cwd: project, env });
    await eventually(() => cluster.api.exists(story.strategies[0]));
    expect(await controller.stop()).toMatchObject({ code: 0, stderr: expect.not.stringMatching(BUG) });
  },
  300_000,
);
