import { describe, expect, test } from '@jest/globals';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { VERSION } from '../../../src/app/version.js';
import { output, ROOT, tempDir } from '../../support/processes.js';

const IMAGE = 'registry.invalid:5000/owner/fork';
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const kind = (text: string, wanted: string) =>
  parseAllDocuments(text)
    .map((each) => each.toJS())
    .find((each) => each?.kind === wanted);

/** Runs the check on a copy of its inputs, in which one text is replaced. */
function checkTag(tag: string, file = 'package.json', from = '', to = ''): Promise<string> {
  const copy = tempDir('release');
  for (const path of ['.github/release', 'package.json', 'charts/rendergate/Chart.yaml'])
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  writeFileSync(join(copy, file), read(copy, file).replace(from, to));
  return output(join(copy, '.github/release/check-tag.sh'), [tag]);
}

test('the package, the chart and the Flux example agree on the version', async () => {
  expect((await checkTag(`v${VERSION}`)).trim()).toBe(VERSION);
  expect(kind(read(ROOT, 'examples/flux/rendergate.yaml'), 'OCIRepository').spec.ref.tag).toBe(VERSION);
});

test.each([
  ['package.json', '"version": "', 'version in package.json'],
  ['charts/rendergate/Chart.yaml', '\nversion: ', 'version in Chart.yaml'],
  ['charts/rendergate/Chart.yaml', 'appVersion: ', 'appVersion in Chart.yaml'],
])('a tag is refused if %s differs at %j', async (file, field, named) => {
  await expect(checkTag(`v${VERSION}`, file, field, `${field}9`)).rejects.toThrow(`${named} is 9${VERSION}`);
});

test.each([VERSION, `v${VERSION}+build`, 'v1'])('the tag %s is refused for its form', async (tag) => {
  await expect(checkTag(tag)).rejects.toThrow('is not like v1.2.3');
});

test("a release's chart and Flux example name its own addresses, and its checksums cover every file", async () => {
  const folder = tempDir('release');
  await output(join(ROOT, '.github/release/package.sh'), [IMAGE, folder]);

  const example = read(folder, 'rendergate-flux.yaml');
  expect(kind(example, 'OCIRepository').spec.url).toBe(`oci://${IMAGE}/charts/rendergate`);
  const values = join(tempDir('values'), 'values.json');
  writeFileSync(values, JSON.stringify(kind(example, 'HelmRelease').spec.values));
  const imageWith = async (...args: string[]) => {
    const manifest = await output('helm', ['template', join(folder, `rendergate-${VERSION}.tgz`), ...args]);
    return kind(manifest, 'Deployment').spec.template.spec.containers[0].image;
  };
  expect(await imageWith()).toBe(`${IMAGE}:${VERSION}`);
  expect(await imageWith(`--values=${values}`)).toBe(`${IMAGE}:${VERSION}-trace`);

  const sums = readdirSync(folder)
    .filter((file) => file !== 'checksums.txt')
    .map(
      (file) =>
        `${createHash('sha256')
          .update(readFileSync(join(folder, file)))
          .digest('hex')}  ${file}`,
    );
  expect(read(folder, 'checksums.txt').trim().split('\n').sort()).toEqual(sums.sort());
});

describe('the plugins', () => {
  const PLATFORMS = ['darwin_amd64', 'darwin_arm64', 'linux_amd64', 'linux_arm64'];
  const REPOSITORY = 'https://git.invalid/owner/fork';
  const archiveOf = (platform: string) => `flux-rendergate_${VERSION}_${platform}.tar.gz`;
  const sumOf = (text: string) => createHash('sha256').update(text).digest('hex');

  async function describeArchives(platforms: readonly string[]): Promise<string> {
    const folder = tempDir('release');
    for (const platform of platforms) writeFileSync(join(folder, archiveOf(platform)), platform);
    await output(join(ROOT, '.github/release/plugins.sh'), [REPOSITORY, folder]);
    return folder;
  }

  /** Packs a script that stands in for the executable, and prints that version. */
  async function archive(version: string): Promise<string> {
    const copy = tempDir('release');
    for (const path of ['.github/release', 'package.json', 'LICENSE'])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    mkdirSync(join(copy, 'dist'));
    writeFileSync(join(copy, 'dist/rendergate'), `#!/bin/sh\necho rendergate ${version}`, { mode: 0o755 });
    const env = { NODE_LICENSE: join(ROOT, 'LICENSE') };
    await output(join(copy, '.github/release/archive.sh'), [join(copy, 'out')], { env });
    return join(copy, 'out');
  }

  test("an archive has the name and the layout that Flux's catalogue expects", async () => {
    const folder = await archive(VERSION);
    const [name = ''] = readdirSync(folder);
    expect(PLATFORMS.map(archiveOf)).toContain(name);
    expect(await output('tar', ['-tzf', join(folder, name)])).toBe(
      'flux-rendergate\nLICENSE\nLICENSE.node\n',
    );
  });

  test('an executable of another version is not packed', async () => {
    await expect(archive('0.0.1')).rejects.toThrow(`is not version ${VERSION}`);
  });

  test('the checksums and the krew manifest name the archive of each platform', async () => {
    const folder = await describeArchives(PLATFORMS);
    expect(read(folder, `flux-rendergate_${VERSION}_checksums.txt`)).toBe(
      PLATFORMS.map((platform) => `${sumOf(platform)}  ${archiveOf(platform)}\n`).join(''),
    );
    expect(kind(read(folder, 'rendergate.yaml'), 'Plugin').spec).toMatchObject({
      version: `v${VERSION}`,
      platforms: PLATFORMS.map((platform) => ({
        selector: { matchLabels: { os: platform.split('_')[0], arch: platform.split('_')[1] } },
        uri: `${REPOSITORY}/releases/download/v${VERSION}/${archiveOf(platform)}`,
        sha256: sumOf(platform),
        bin: 'flux-rendergate',
      })),
    });
  });

  test('a release that lacks a platform is refused', async () => {
    await expect(describeArchives(PLATFORMS.slice(1))).rejects.toThrow(archiveOf('darwin_amd64'));
  });
});
