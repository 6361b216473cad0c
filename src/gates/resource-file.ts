/** Reads Kubernetes objects from YAML or JSON, as editors, PowerShell and kubectl save them. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Document } from 'yaml';
import { arrayAt, field, parseJson, stringAt } from '../domain/json.js';
import { LIMITS } from './cluster-gate/limits.js';

const MAX_FILE_BYTES = LIMITS.fileBytes;

type FieldPath = readonly (string | number)[];

/** A document, or an item of a list. */
export interface FileResource {
  readonly content: unknown;
  /** One line, `file:line: cause`, for the field at this path. */
  readonly complain: (path: FieldPath, cause: string) => string;
}

/** `interpret` makes a document's content of what the parser has read, or of its text. The error is as `complain`'s. */
export function readResourceFile(
  bytes: Uint8Array,
  fileName: string,
  interpret: (parsed: unknown, text: string) => unknown,
): { resources: FileResource[] } | { error: string } {
  if (bytes.length > MAX_FILE_BYTES) return { error: `${fileName}: is larger than ${MAX_FILE_BYTES} bytes` };
  const lineCounter = new LineCounter();
  const at = (offset: number, cause: string): string =>
    `${fileName}:${lineCounter.linePos(offset).line}: ${cause.replace(/\p{Cc}+/gu, ' ')}`;
  const resources: FileResource[] = [];
  // Files that were joined keep their byte-order marks.
  const text = withoutJsonComments(
    legacyHookDecode(bytes)
      .replace(/\r\n?/g, '\n')
      .replace(/^\ufeff/gm, ''),
  );
  if (text.includes('\0')) return { error: `${fileName}: has a NUL byte; save it as UTF-8` };
  for (const document of parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false })) {
    const [syntax] = document.errors;
    if (syntax) return { error: at(syntax.pos[0], pasteFault(text, syntax.pos[0]) ?? syntax.message) };
    const [start, end] = document.range;
    let whole: unknown;
    try {
      // From the start of the line, as a whole document may be indented.
      whole = interpret(document.toJS(), text.slice(text.lastIndexOf('\n', start) + 1, end));
    } catch (error) {
      return { error: at(start, error instanceof ReferenceError ? error.message : 'is no plain data') };
    }
    for (const [prefix, content] of resourcesIn(whole))
      resources.push({
        content,
        complain: (path, cause) => at(offsetOf(document, [...prefix, ...path]), cause),
      });
  }
  return { resources };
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

function resourcesIn(content: unknown): (readonly [FieldPath, unknown])[] {
  if (content === null) return [];
  const kind = stringAt(content, 'kind');
  const isList = kind === 'List' || (kind?.endsWith('List') && Array.isArray(field(content, 'items')));
  if (!isList) return [[[], content]];
  return arrayAt(content, 'items').map((item, index) => [['items', index], item]);
}

/** Where the field is written or, if it is not, the nearest one around it. */
function offsetOf(document: Document, path: FieldPath): number {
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
