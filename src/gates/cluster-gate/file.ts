import { field, isRecord, stringAt } from '../../domain/json.js';
import { CLUSTER_GATE } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';
import { readResourceFile } from '../resource-file.js';
import { compileGate, type CompileOptions } from './compile.js';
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
  const file = readResourceFile(bytes, fileName, withoutNulls);
  if ('error' in file) return file;
  const gates = new Map<string, Gate>();
  for (const { content, complain } of file.resources) {
    if (isForeign(content)) continue;
    const result = gateOf(content, gates, options);
    if ('cause' in result) return { error: complain(result.path, result.cause) };
    gates.set(result.name, result);
  }
  return gates.size > 0 ? { gates: [...gates.values()] } : { error: `${fileName}: contains no ClusterGate` };
}

/** The API server drops a field that is null, such as a `given:` with nothing under it. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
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
  if (!isRecord(resource)) return { path: [], cause: 'is not a Kubernetes object' };
  if (resource.kind !== CLUSTER_GATE.kind)
    return { path: ['kind'], cause: `kind: must be ${CLUSTER_GATE.kind}` };
  const stray = Object.keys(resource).find((key) => !FIELDS.includes(key));
  if (stray !== undefined)
    return { path: [stray], cause: `${stray}: is not a known field (known: ${FIELDS.join(', ')})` };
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
