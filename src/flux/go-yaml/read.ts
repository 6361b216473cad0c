import {
  defineMappingTag,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  loadAll,
  mapTag,
  mergeTag,
  type Schema,
} from 'js-yaml';
import { TraceFailure } from '../../domain/trace/failure.js';
import { tooLarge } from '../../domain/trace/limits.js';
import { resolvePlain, type Dialect } from './scalars.js';

const CORE = 'tag:yaml.org,2002:';
/** It bounds the time and the memory of one reading, which grow with the number of nodes. */
const MAX_MARKS = 250_000;
const SCHEMAS = { helm: schemaOf('helm'), kustomize: schemaOf('kustomize') };

function schemaOf(dialect: Dialect): Schema {
  const scalar = (
    name: string,
    resolve: (text: string) => unknown,
    options = {},
  ): ReturnType<typeof defineScalarTag> =>
    defineScalarTag(name, { resolve, identify: () => false, ...options });
  const plain = (text: string): unknown => resolvePlain(text, dialect);
  return FAILSAFE_SCHEMA.withTags(
    mergeTag,
    scalar(`${CORE}null`, plain, { implicit: true }),
    ['bool', 'int', 'float', 'timestamp'].map((type) => scalar(CORE + type, plain)),
    scalar(`${CORE}binary`, (text) => Buffer.from(text, 'base64').toString()),
    scalar('!', (text) => text, { matchByTagPrefix: true }),
    // To Helm the later of two equal keys wins, even if a merge brings it.
    dialect === 'helm' ? defineMappingTag(mapTag.tagName, { ...mapTag, has: () => false }) : [],
  );
}

/** Cuts a stream into its documents, so that each can be read in a turn of its own. */
export function splitDocuments(yaml: string): string[] {
  return yaml
    .split(/(?<=^|\n)---[ \t]*(?:#[^\n]*)?(?:\r?\n|$)/)
    .filter((text) => /^[ \t]*[^#\s]/m.test(text));
}

/**
 * Reads YAML as Go does, or gives undefined. The parser's own error quotes the text, which may be a secret.
 * `maxBytes` bounds what aliases may blow it up to.
 */
export function readYaml(
  yaml: string,
  dialect: Dialect,
  what: string,
  maxBytes: number,
): unknown[] | undefined {
  if (hasMoreMarks(yaml, MAX_MARKS)) {
    throw new TraceFailure('LimitExceeded', `${what} has more than ${MAX_MARKS} lines and items`, 'lasting');
  }
  // go-yaml does not indent the quote that closes a text after a line break, which the standard forbids.
  const indented = yaml.replace(/\n\n'(?=$|[\s,\]}])(?!.*')/g, () => `\n\n${' '.repeat(100)}'`);
  let documents: unknown[];
  try {
    documents = loadAll(indented, { schema: SCHEMAS[dialect], maxDepth: 500, maxTotalMergeKeys: 100_000 });
  } catch {
    return undefined;
  }
  if (yaml.includes('*') && outweighs(documents, maxBytes)) throw tooLarge(what, maxBytes);
  return documents;
}

/** Each node but a few comes after one of these marks. */
function hasMoreMarks(yaml: string, max: number): boolean {
  const mark = /[\n,[{]|[-?:] /g;
  let count = 0;
  while (count <= max && mark.test(yaml)) count++;
  return count > max;
}

function outweighs(root: unknown, maxBytes: number): boolean {
  let bytes = 0;
  for (const pending = [root]; pending.length > 0 && bytes <= maxBytes;) {
    const value = pending.pop();
    if (typeof value === 'string') bytes += value.length;
    else if (typeof value === 'object' && value !== null) {
      for (const [key, item] of Object.entries(value)) {
        bytes += Array.isArray(value) ? 2 : key.length + 4;
        pending.push(item);
      }
    }
  }
  return bytes > maxBytes;
}

/**
 * JSON that keeps every digit of a bigint, and that Helm can read as YAML, to which some characters are line breaks
 * or errors unless they are escaped.
 */
export function toJson(value: unknown): string {
  // No text that Go has handled holds half a surrogate pair, so that can mark the numbers.
  return JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? `\ud800${item}` : item))
    .replace(/"\\ud800(-?\d+)"/g, '$1')
    .replace(
      /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}
