import { expect, test } from '@jest/globals';
import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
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
