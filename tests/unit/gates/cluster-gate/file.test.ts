import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { readGateFile } from '../../../../src/gates/cluster-gate/file.js';
import { OPTIONS } from './world.js';

const GATE = `apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: shop # für den Laden
spec:
  target: {namespace: apps, name: shop}
  expect:
    - kind: Secret
      name: db
    - from: >-
        [{"kind": "Secret",
          "name": "cache"}]
`;
const OTHER = GATE.replace('name: shop #', 'name: other #');
const BOM = '\ufeff';
const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const listOf = (kind: string, ...gates: string[]) => ({
  apiVersion: 'v1',
  items: gates.map((gate) => ({ ...parse(gate), status: { observedGeneration: 1 } })),
  kind,
});

function read(content: string | Uint8Array): string {
  const result = readGateFile(Buffer.from(content), 'gate.yaml', OPTIONS);
  return 'error' in result ? result.error : result.gates.map(({ name }) => name).join();
}

test.each([
  ['a byte-order mark', BOM + GATE],
  ['CRLF', GATE.replaceAll('\n', '\r\n')],
  ['UTF-16 from PowerShell', utf16(BOM + GATE.replaceAll('\n', '\r\n'))],
  ['big-endian UTF-16', utf16(BOM + GATE).swap16()],
  ['a comment in Latin-1', Buffer.from(GATE, 'latin1')],
  ['empty documents', `---\n# nothing\n---\n${GATE}---\n...\n`],
  ['other objects around it', `apiVersion: v1\nkind: Namespace\n---\n${GATE}`],
  ['comments in JSON', `// "a\n${JSON.stringify(parse(GATE)).replace('{', '{ /* b\n */')} // c`],
  ['a field left empty', `${GATE}  given:\n`],
  ['anchors and merge keys', `${GATE.replace('- kind', '- &db\n      kind')}    - {<<: *db, name: more}\n`],
  ['JSON with tabs', JSON.stringify(parse(GATE), null, '\t')],
])('a gate is read with %s', (_, content) => {
  expect(read(content)).toBe('shop');
});

test.each([
  ['documents', `${GATE}---\n${OTHER}`],
  ['files with marks, joined', `${BOM}${GATE}${BOM}---\n${OTHER}`],
  ["kubectl's YAML List", stringify(listOf('List', GATE, OTHER))],
  ["the API server's JSON list", JSON.stringify(listOf('ClusterGateList', GATE, OTHER))],
])('several gates are read from %s', (_, content) => {
  expect(read(content)).toBe('shop,other');
});

test.each([
  ['gate.yaml:9: spec.expect[0].nmae: is not a known field', GATE.replace('name: db', 'nmae: db')],
  ['gate.yaml:10: spec.expect[1].from: Expected RBRACKET', GATE.replace('}]', '}')],
  ['gate.yaml:8: spec.expect[0].kind: is required', GATE.replace('kind: Secret', 'keys: [a]')],
  [
    'gate.yaml:26: spec.mode: must be one of',
    utf16(`${BOM}${GATE}---\n${OTHER}  mode: On`.replaceAll('\n', '\r\n')),
  ],
  ['gate.yaml:8: spec.target: must be a map', stringify(listOf('List', GATE.replace(/\{.*shop\}/, 'x')))],
  ['gate.yaml:9: invalid YAML: a tab', GATE.replace('      name: db', '\tname: db')],
  ['gate.yaml:1: a Markdown fence', `\`\`\`yaml\n${GATE}\`\`\``],
  ['gate.yaml:2: the line holds a no-break space', GATE.replace('kind: C', 'kind:\u00a0C')],
  ['gate.yaml:13: invalid YAML: a key is repeated', `${GATE}  expect: []`],
  ['gate.yaml:13: invalid YAML: an alias', `${GATE}  given: *inputs`],
  ['gate.yaml:1: is not plain data', `${GATE}  given: &loop {a: *loop}`],
  ['gate.yaml:1: apiVersion: must be rendergate.dev/v1alpha1', GATE.replace('v1alpha1', 'v1')],
  ['gate.yaml:2: kind: must be ClusterGate', GATE.replace('ClusterGate', 'Gate')],
  ['gate.yaml:5: specs: is not a known field', GATE.replace('spec:', 'specs:')],
  ['gate.yaml:4: metadata.name: needs lower-case', GATE.replace('shop #', 'cozystack:backup #')],
  ['gate.yaml:17: metadata.name: a second gate is named shop', `${GATE}---\n${GATE}`],
  ['gate.yaml: has a NUL byte; save it as UTF-8', utf16(GATE)],
  ['gate.yaml:1: is not a Kubernetes object', 'some prose'],
  ['gate.yaml: contains no ClusterGate', '# nothing yet\n'],
  ['gate.yaml: contains no ClusterGate', ''],
  ['gate.yaml: is larger than 1048576 bytes', GATE.padEnd(2 ** 20 + 1)],
])('a file is refused with "%s"', (message, content) => {
  expect(read(content).slice(0, message.length)).toBe(message);
});

test('any damage gives gates or one line, and never throws', () => {
  const damaged = fc
    .tuple(fc.nat(GATE.length), fc.nat(20), fc.string())
    .map(([at, cut, text]) => GATE.slice(0, at) + text + GATE.slice(at + cut));
  fc.assert(
    fc.property(fc.oneof(damaged, fc.uint8Array()), (content) => {
      expect(read(content)).toMatch(/^(gate\.yaml(:[1-9]\d*)?: .+|[-.\w]+)$/);
    }),
    { seed: 5, numRuns: 500 },
  );
});
