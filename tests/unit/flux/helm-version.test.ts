import { expect, test } from '@jest/globals';
import { helmVersionOf, runningHelmVersion } from '../../../src/flux/helm-version.js';
import type { Json } from '../../support/api.js';

const source = (text: string) => `---\n# Source: app/templates/a.yaml\n${text}\n`;

test.each<[string, Json, string]>([
  ['no apply method', { apply_method: undefined, manifest: source('a: 1\n') }, '3'],
  ['trimmed documents', { manifest: source('a: 1') + source('b: |\n  x\n\n  y') }, '4.1'],
  ['a line ending after the last document', { manifest: source('a: 1') + source('b: 1\n') }, '4.2'],
  ['a line ending after an earlier one', { manifest: source('a: 1\n') + source('b: 1') }, '4.2'],
  ['a line ending only after a hook', { manifest: source('a: 1'), hooks: [{ manifest: 'b: 1\n' }] }, '4.2'],
  ['a trimmed hook', { manifest: source('a: 1'), hooks: [{ manifest: 'b: 1' }] }, '4.1'],
  ['no document', {}, '4.2'],
])('the Helm that stored a release is known from %s', (_, release, version) => {
  expect(helmVersionOf({ apply_method: 'csa', ...release })).toBe(version);
});

const FLUX = 'ghcr.io/fluxcd';

test.each<[string[], string | undefined]>([
  [[`${FLUX}/helm-controller:v1.4.5`], '3'],
  [[`${FLUX}/source-controller:v1.8.0`, `${FLUX}/helm-controller:v1.5.0`], '4.1'],
  [[`${FLUX}/helm-controller:v1.5.4`], '4.1'],
  [[`${FLUX}/helm-controller:v1.5.5@sha256:00`], '4.2'],
  [['mirror.invalid:5000/fluxcd-helm-controller-fips:1.10.0-r1'], '4.2'],
  [[`${FLUX}/helm-controller:v1.6.2`, `${FLUX}/helm-controller:v1.6.0`], '4.2'],
  [[`${FLUX}/helm-controller:v1.6.2`, `${FLUX}/helm-controller:v1.4.5`], undefined],
  [[`${FLUX}/helm-controller@sha256:00`], undefined],
  [[], undefined],
])('Flux with the images %j runs Helm %s', (images, version) => {
  const items = images.map((image) => ({ spec: { template: { spec: { containers: [{ image }] } } } }));
  const reader: Json = { list: () => ({ state: 'present', items }) };
  expect(runningHelmVersion(reader)).toBe(version);
});

test('the running Helm is not known if Deployments may not be read', () => {
  const reader: Json = { list: () => ({ state: 'unknown', reason: 'Forbidden', message: '' }) };
  expect(runningHelmVersion(reader)).toBeUndefined();
});
