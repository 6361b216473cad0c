/** Reads ClusterGates from YAML or JSON, as editors, PowerShell and kubectl save them. */
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Document } from 'yaml';
import { decodeFile } from '../../domain/decode-file.js';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { CLUSTER_GATE } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';
import { compileGate, type CompileOptions } from './compile.js';
import { LIMITS } from './limits.js';
import type { SpecPath } from './spec.js';

const API_VERSION = `${CLUSTER_GATE.apiGroup}/v1alpha1`;
const FIELDS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];

interface Complaint {
  readonly path: SpecPath;
  readonly cause: string;
}

/** The error is one line: `file:line: cause`. */
export function readGateFile(
  bytes: Uint8Array,
  fileName: string,
  options: CompileOptions,
): { gates: Gate[] } | { error: string } {
  if (bytes.length > LIMITS.fileBytes)
    return { error: `${fileName}: is larger than ${LIMITS.fileBytes} bytes` };
  const lineCounter = new LineCounter();
  const failure = (offset: number, cause: string): { error: string } => ({
    error: `${fileName}:${lineCounter.linePos(offset).line}: ${cause.replace(/\p{Cc}+/gu, ' ')}`,
  });
  const gates = new Map<string, Gate>();
  const text = withoutJsonComments(decodeFile(bytes));
  for (const document of parseAllDocuments(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
  })) {
    const [syntax] = document.errors;
    if (syntax) return failure(syntax.pos[0], pasteFault(text, syntax.pos[0]) ?? syntax.message);
    let content: unknown;
    try {
      content = withoutNulls(document.toJS());
    } catch (error) {
      return failure(document.range[0], error instanceof ReferenceError ? error.message : 'is no plain data');
    }
    for (const [prefix, resource] of resourcesIn(content)) {
      if (isForeign(resource)) continue;
      const result = gateOf(resource, gates, options);
      if ('cause' in result) return failure(offsetOf(document, [...prefix, ...result.path]), result.cause);
      gates.set(result.name, result);
    }
  }
  return gates.size > 0 ? { gates: [...gates.values()] } : { error: `${fileName}: holds no ClusterGate` };
}

/** YAML has no `//` or block comments, but editors allow them in JSON. Line breaks stay, to keep line numbers. */
function withoutJsonComments(text: string): string {
  const bare = text.replace(/"(?:[^"\\]|\\.)*"?|\/\/.*|\/\*[^]*?(?:\*\/|$)/g, (token) =>
    token.startsWith('"') ? token : token.replace(/.+/g, ' '),
  );
  return parseJson(bare) === undefined ? text : bare;
}

/** What copying from a web page leaves on a line, and the parser's own message would not explain. */
function pasteFault(text: string, offset: number): string | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1);
  if (line.startsWith('```')) return 'a Markdown fence is no YAML: remove the line';
  return line.includes('\u00a0') ? 'the line holds a no-break space: use a plain one' : undefined;
}

/** The API server drops a field that is null, such as a `given:` with nothing under it. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
}

function resourcesIn(content: unknown): (readonly [SpecPath, unknown])[] {
  if (content === null) return [];
  const kind = stringAt(content, 'kind');
  if (kind !== 'List' && kind !== `${CLUSTER_GATE.kind}List`) return [[[], content]];
  return arrayAt(content, 'items').map((item, index) => [['items', index], item]);
}

/** A gate is often kept with its release or its RBAC. One typo must not make it pass for those. */
function isForeign(resource: unknown): boolean {
  const kind = stringAt(resource, 'kind') ?? CLUSTER_GATE.kind;
  const apiVersion = stringAt(resource, 'apiVersion') ?? API_VERSION;
  return kind !== CLUSTER_GATE.kind && !apiVersion.startsWith(CLUSTER_GATE.apiGroup);
}

function gateOf(
  resource: unknown,
  earlier: ReadonlyMap<string, Gate>,
  options: CompileOptions,
): Gate | Complaint {
  if (!isRecord(resource)) return { path: [], cause: 'is no Kubernetes object' };
  if (resource.kind !== CLUSTER_GATE.kind)
    return { path: ['kind'], cause: `kind: must be ${CLUSTER_GATE.kind}` };
  const stray = Object.keys(resource).find((key) => !FIELDS.includes(key));
  if (stray !== undefined)
    return { path: [stray], cause: `${stray}: is no known field (known: ${FIELDS.join(', ')})` };
  if (resource.apiVersion !== API_VERSION)
    return { path: ['apiVersion'], cause: `apiVersion: must be ${API_VERSION}` };
  const name = field(resource, 'metadata', 'name');
  const path = ['metadata', 'name'];
  if (typeof name !== 'string' || !/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(name)) {
    return { path, cause: 'metadata.name: needs lower-case letters, digits, "-" and "."' };
  }
  if (earlier.has(name)) return { path, cause: `metadata.name: a second gate is named ${name}` };
  const result = compileGate(name, resource.spec, options);
  return 'gate' in result ? result.gate : { path: ['spec', ...result.path], cause: result.problem.message };
}

/** Where the field is written or, if it is not, the nearest one around it. */
function offsetOf(document: Document, path: SpecPath): number {
  let node: unknown = document.contents;
  let place = node;
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    node = isSeq(node) ? node.get(step, true) : pair?.value;
    place = pair?.key ?? node ?? place;
  }
  return isNode(place) ? (place.range?.[0] ?? 0) : 0;
}
