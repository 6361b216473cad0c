import { arrayAt, field, isRecord, stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { readYaml } from '../../flux/go-yaml/read.js';
import type { Dialect } from '../../flux/go-yaml/scalars.js';
import { tooLarge } from '../../domain/trace/limits.js';
import type { Workspace } from '../workspace.js';
import { kustomize } from './kustomize.js';

const WHAT = 'a document of the manifest';

/** The objects in one YAML document: none, one, or the items of a list. */
export async function parseDocument(text: string, dialect: Dialect, space: Workspace): Promise<unknown[]> {
  const { documentBytes } = space.limits;
  const read = (yaml: string, as: Dialect): unknown[] | undefined => {
    if (yaml.length > documentBytes) throw tooLarge(WHAT, documentBytes);
    return readYaml(yaml, as, WHAT, documentBytes);
  };
  // Go reads, and even writes, some YAML that the standard forbids. What kustomize writes is plain.
  const documents = read(text, dialect) ?? read(await kustomize(text, space), 'helm');
  if (documents) return documents.flatMap(itemsOf);
  throw new TraceFailure('RenderFailed', 'the manifest cannot be read as YAML', 'lasting');
}

function itemsOf(document: unknown): unknown[] {
  if (document === null || (isRecord(document) && Object.keys(document).length === 0)) return [];
  const isList = stringAt(document, 'kind')?.endsWith('List') && field(document, 'items') !== undefined;
  return isList ? arrayAt(document, 'items').flatMap(itemsOf) : [document];
}
