import { expect, test } from '@jest/globals';
import { helmIn, helmVersionOf } from '../../../src/flux/helm-version.js';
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

test.each([
  [[1, 4, 5], '3'],
  [[1, 5, 0], '4.1'],
  [[1, 5, 4], '4.1'],
  [[1, 5, 5], '4.2'],
  [[1, 10, 0], '4.2'],
  [[2, 0, 0], '4.2'],
  [undefined, undefined],
])('helm-controller %j runs Helm %s', (version, helm) => {
  expect(helmIn({ version, featureGates: [] })).toBe(helm);
});
