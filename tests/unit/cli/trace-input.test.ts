import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseArguments } from '../../../src/cli/arguments.js';
import { TRACE_FLAGS } from '../../../src/cli/flags.js';
import { readReleaseFile } from '../../../src/preview/release-file.js';
import { parseObjectName, SURVEY_FLAGS } from '../../../src/cli/trace-flags.js';
import { scopeOf } from '../../../src/cli/trace-scope.js';
import { kindId, refId } from '../../../src/domain/refs.js';
import { UsageError } from '../../../src/domain/usage-error.js';

const RUNS = { seed: 13, numRuns: 300 };

describe('the arguments of `trace`', () => {
  const scope = (line: string) =>
    scopeOf(
      parseArguments(line.split(' ').filter(Boolean), [...Object.values(SURVEY_FLAGS), ...TRACE_FLAGS]),
    );

  test.each([
    ['a/b --diff --without=Node/n', { type: 'release', target: { namespace: 'a', name: 'b' } }],
    ['-n a b', { type: 'release', target: { namespace: 'a', name: 'b' } }],
    ['-A', { type: 'survey', everywhere: true }],
    ['-l a=b', { type: 'survey', everywhere: false, namespace: undefined }],
    ['--uses Node/n', { type: 'survey', everywhere: true }],
    ['--without Node/n -n a', { type: 'survey', everywhere: false, namespace: 'a' }],
    ['-f - -n a --chart .', { type: 'preview', file: '-', namespace: 'a' }],
  ])('%s', (line, expected) => {
    expect(scope(line)).toMatchObject(expected);
  });

  test.each([
    ['', 'trace needs NAMESPACE/NAME, or one of -A'],
    ['-A -n a', '--all-namespaces and --namespace exclude each other'],
    ['-A a/b', "--all-namespaces and a release's name exclude each other"],
    ['-f x a/b', "a release's name and --filename exclude each other"],
    ['-f x -A', '--all-namespaces and --filename exclude each other'],
    ['-n a b/c', 'NAMESPACE/NAME and --namespace exclude each other'],
    ['-A --changed', '--changed needs --filename'],
    ['a/b --pull', '--pull needs --filename'],
    ['-f x --chart . --chart absent', '--chart: absent does not exist'],
    ['-A --fail-on=stale,', '--fail-on: expected'],
    ['-A --chart .', '--chart needs NAMESPACE/NAME or --filename'],
    ['-l a=b=c', '--selector: expected a label selector'],
    ['-n A', "--namespace: expected a namespace's name"],
    ['-A --without=', '--without needs KIND[.GROUP]/[NAMESPACE/]NAME'],
    ['-A --fail-on=all', '--fail-on: expected one of any, stale, held'],
    ...['Secret', 'Secret/', '/a', 'Secret//a', 'Secret./a', 'Secret/a/b/c'].map((name) => [
      `--uses=${name}`,
      '--uses: expected KIND',
    ]),
  ])('%s is refused', (line, message) => {
    expect(() => scope(line)).toThrow(message);
  });

  test("an object's name is refused, or read without loss", () => {
    const text = fc
      .array(fc.constantFrom('Secret', 'a', 'b-c', '.', '/', '/', ':', '%', ' '))
      .map((parts) => parts.join(''));
    fc.assert(
      fc.property(text, (typed) => {
        const ref = parseObjectName(typed);
        return (
          !ref ||
          [kindId(ref), ref.namespace, ref.name].filter((part) => part !== undefined).join('/') === typed
        );
      }),
      { ...RUNS, numRuns: 3000 },
    );
  });
});

describe('a file of HelmReleases', () => {
  const RELEASE = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: app
spec:
  chartRef: {kind: OCIRepository, name: app}
`;
  const read = (text: string | Buffer, given?: string) =>
    readReleaseFile(Buffer.from(text), 'f', { given, context: 'here' });

  test('has values as kubectl reads them', () => {
    const [release] = read(`${RELEASE}  values: {a: yes, b: 0644, c: null, d: "no", e: 12:30}`).releases;
    expect(release.spec.values).toEqual({ a: true, b: 420, c: null, d: 'no', e: '12:30' });
  });

  test('may have other objects, lists and empty documents, and be indented or in UTF-16', () => {
    const list = `kind: List\nitems:\n- ${RELEASE.replace('name: app', 'name: listed').replaceAll('\n', '\n  ')}`;
    const text = `# ours\n---\n${RELEASE.replace(/^(?=.)/gm, '  ')}---\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: v}}\n---\n${list}`;
    const { releases, objects } = read(Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(releases.map(({ ref }) => `${ref.namespace}/${ref.name}`)).toEqual(['here/app', 'here/listed']);
    expect(objects.map(({ ref }) => refId(ref))).toEqual(['ConfigMap/here/v']);
  });

  test.each([
    ['', 'f: contains no HelmRelease'],
    [RELEASE.replace('kind: HelmRelease', 'kind: Helmrelease'), 'f:2: kind: must be HelmRelease'],
    [RELEASE.replace('/v2', '/v1'), 'f:1: apiVersion: must be helm.toolkit.fluxcd.io/v2'],
    [`${RELEASE}values: {}`, 'f:7: values: is not a known field'],
    [`${RELEASE}  values: text`, 'f:7: spec.values: must be a map'],
    [`${RELEASE}  chart: {}`, 'f:5: spec: needs exactly one of chart and chartRef'],
    [`${RELEASE}${RELEASE}`, 'f:7: invalid YAML: a key is repeated'],
    ...[
      'Secret\ndata: {a: not base64}',
      'Secret\ndata: {a: YQ}',
      'Secret\nstringData: {a: 1}',
      'ConfigMap\ndata: {a: true}',
    ].map((rest) => [`apiVersion: v1\nmetadata: {name: it}\nkind: ${rest}`, 'f:4: ']),
    [`${RELEASE}---\napiVersion: v1\nkind: Secret.\nmetadata: {name: a}`, 'f:9: kind: '],
    [`${RELEASE}---\napiVersion: v1\nkind: Secret\nmetadata: {nmae: a}`, 'f:10: metadata.name: '],
    [`${RELEASE}---\na: 1\n---\nb: [\n`, 'f:11: '],
    [`${RELEASE}---\n${RELEASE}`, 'f:11: a second HelmRelease is named app'],
    [
      RELEASE.replace('name: app', 'name: app\n  namespace: other'),
      'f:5: metadata.namespace: is other, and --namespace is given',
    ],
  ])('is refused with its line (%#)', (text, message) => {
    expect(() => read(text, 'given')).toThrow(message);
  });

  test.each([
    ...['*hunter2', '|hunter2', '>hunter2', '!hunter2!x', '!<hunter2', '!!hunter2!', '@hunter2', '] hunter2'],
    ...['"\\Uhunter2x"', '"a" hunter2', '!!omap [hunter2: 1, hunter2: 2]', '[*hunter2]'],
  ])('is refused with the line, and none of the text, for the password %s', (password) => {
    const refusal = () => read(`${RELEASE}  values:\n    password: ${password}\n`);
    expect(refusal).toThrow(/^f:8: /);
    expect(refusal).not.toThrow(/unter/);
  });

  test('may be JSON with a comment and a string of 12 MB', () => {
    const data = { long: 'a'.repeat(12e6), escaped: '\\" // '.repeat(1000) + '\\' };
    const map = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'big' }, data };
    expect(read(`// ours\n${JSON.stringify(map)}`).objects[0].content).toEqual(map);
  });

  test('is refused with a round limit if its aliases blow it up', () => {
    const levels = [1, 2, 3, 4, 5, 6, 7].map((n) => `a${n}: &a${n} [${`*a${n - 1}, `.repeat(10)}]`);
    expect(() => read(['a0: &a0 text', ...levels].join('\n'))).toThrow(/ 4 MiB$/);
  });

  test.each([
    ['by its own fields', { data: { a: 'ENC[AES256_GCM,data:x]' }, sops: { version: '3.9.0' } }],
    ['as a generated file', { data: { a: btoa('token: ENC[AES256_GCM,data:x]') } }],
    ['as `flux build` prints it', { data: { a: btoa('**SOPS**') } }],
  ])('sets apart a Secret that SOPS has encrypted, %s', (_, fields) => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, ...fields };
    expect(read(JSON.stringify(secret))).toMatchObject({ objects: [], encrypted: [{ ref: { name: 'db' } }] });
  });

  test('is read or refused in one line, however it is damaged', () => {
    fc.assert(
      fc.property(
        fc.nat(RELEASE.length),
        fc.nat(8),
        fc.stringMatching(/^[-:&*![{\n "a1]{0,4}$/),
        (at, cut, insert) => {
          try {
            return read(RELEASE.slice(0, at) + insert + RELEASE.slice(at + cut)).releases.length <= 1;
          } catch (error) {
            return error instanceof UsageError && /^f(:\d+)?: .+$/.test(error.message);
          }
        },
      ),
      RUNS,
    );
  });
});
