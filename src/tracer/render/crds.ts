import { setImmediate as nextTurn } from 'node:timers/promises';
import { deflateSync, inflateSync } from 'node:zlib';
import { field, stringAt } from '../../domain/json.js';
import { CRD, isValidKind, isValidName, type Kind } from '../../domain/refs.js';
import { TraceFailure, unlessTransient } from '../../domain/trace/failure.js';
import { splitDocuments, toJson } from '../../flux/go-yaml/read.js';
import type { Workspace } from '../workspace.js';
import { parseDocument } from './documents.js';

export interface PackedCrd {
  readonly name: string;
  readonly defines: Kind;
  /** Its JSON, deflated: CRDs are large, and only a stale release needs more than their names. */
  readonly packed: Buffer;
}

/** A file is parsed once for as long as its chart is cached. */
const parsed = new WeakMap<Buffer, readonly PackedCrd[]>();

/** The CRDs in a deflated file of `crds/`. Flux ignores any other kind there. */
export async function crdsIn(file: Buffer, space: Workspace): Promise<readonly PackedCrd[]> {
  const known = parsed.get(file);
  if (known) return known;
  const invalid = new TraceFailure(
    'ChartUnavailable',
    "a file in the chart's crds/ is invalid or too large",
    'lasting',
  );
  const crds: PackedCrd[] = [];
  for (const text of splitDocuments(inflateSync(file).toString())) {
    await nextTurn();
    const documents = await parseDocument(text, 'helm', space).catch(unlessTransient);
    if (documents === undefined) throw invalid;
    for (const crd of documents.filter((document) => field(document, 'kind') === CRD.kind)) {
      // A copy, as a slice of the file would keep all of it in memory.
      const at = (...path: readonly string[]): string => structuredClone(stringAt(crd, ...path) ?? '');
      const name = at('metadata', 'name');
      const defines = { apiGroup: at('spec', 'group'), kind: at('spec', 'names', 'kind') };
      if (!isValidName(name) || !isValidKind(defines)) throw invalid;
      crds.push({ name, defines, packed: deflateSync(toJson(crd), { level: 1 }) });
    }
  }
  parsed.set(file, crds);
  return crds;
}
