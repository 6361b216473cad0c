/** Reads Kubernetes objects from YAML or JSON, as editors, PowerShell and kubectl save them. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isMap, isNode, isScalar, isSeq, parseAllDocuments, type Document } from 'yaml';
import { arrayAt, field, parseJson, stringAt } from '../domain/json.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { LIMITS } from './cluster-gate/limits.js';
import { findYamlFault } from './yaml-fault.js';

type FieldPath = readonly (string | number)[];

/** A document, or an item of a list. */
export interface FileResource {
  readonly content: unknown;
  /** One line, `file:line: cause`, for the field at this path. */
  readonly complain: (path: FieldPath, cause: string) => string;
}

interface Reading {
  readonly maxBytes: number;
  /** Gives the documents of a text. `parse` reads them as standard YAML and words syntax errors, but is slow. */
  readonly read: (text: string, parse: () => unknown[]) => unknown[];
}

/** A document starts at `---`, or at the directives before it. */
const DOCUMENT_START = /^(?:%.*\n){0,4}---(?=\s|$)/gm;

/** The parser's own search for repeated keys takes quadratic time, and its warnings quote the text. */
const PARSING = { merge: true, prettyErrors: false, uniqueKeys: false, logLevel: 'error' } as const;

class BadSyntax extends Error {}

/** Reads one document at a time, and looks for a line number only to report an error. The error is as `complain`'s. */
export function readResourceFile(
  bytes: Uint8Array,
  fileName: string,
  interpret: (document: unknown) => unknown,
  { maxBytes, read }: Reading = { maxBytes: LIMITS.fileBytes, read: (_, parse) => parse() },
): { resources: FileResource[] } | { error: string } {
  if (bytes.length > maxBytes) return { error: `${fileName}: is larger than ${maxBytes} bytes` };
  // Files that were joined keep their byte-order marks.
  const whole = withoutJsonComments(
    legacyHookDecode(bytes)
      .replace(/\r\n?/g, '\n')
      .replace(/^\ufeff/gm, ''),
  );
  if (whole.includes('\0')) return { error: `${fileName}: has a NUL byte; save it as UTF-8` };
  const starts = [0, ...Array.from(whole.matchAll(DOCUMENT_START), ({ index }) => index)];
  const resources: FileResource[] = [];
  for (const [position, start] of starts.entries()) {
    const text = whole.slice(start, starts[position + 1]);
    const at = (offset: number, cause: string): string =>
      `${fileName}:${whole.slice(0, start + offset).split('\n').length}: ${cause.replace(/\p{Cc}+/gu, ' ')}`;
    const documents = (): Document.Parsed[] => parseAllDocuments(text, PARSING);
    const contentOf = (document: Document.Parsed): unknown => {
      const fault = findYamlFault(document, text);
      if (fault) throw new BadSyntax(at(fault.offset, fault.cause));
      return document.toJS();
    };
    try {
      for (const [index, document] of read(text, () => documents().map(contentOf)).entries())
        for (const [prefix, content] of resourcesIn(interpret(document)))
          resources.push({
            content,
            complain: (path, cause) => at(offsetOf(documents()[index], [...prefix, ...path]), cause),
          });
    } catch (error) {
      if (error instanceof BadSyntax) return { error: error.message };
      const offset = /^[ \t]*[^#\s]/m.exec(text)?.index ?? 0;
      if (error instanceof ReferenceError) return { error: at(offset, 'has too many aliases') };
      return { error: at(offset, error instanceof TraceFailure ? error.message : 'is not plain data') };
    }
  }
  return { resources };
}

/** YAML has no `//` or block comments, but editors allow them in JSON. Line breaks stay, to keep line numbers. */
function withoutJsonComments(text: string): string {
  if (!/^\s*[{[/]/.test(text)) return text;
  // A pattern that repeats a group for each character of a string would overflow the stack on a long one.
  const bare = text.replace(/"[^]*?(?:(?<!\\)(?:\\\\)*"|$)|\/\/.*|\/\*[^]*?(?:\*\/|$)/g, (token) =>
    token.startsWith('"') ? token : token.replace(/.+/g, ' '),
  );
  return parseJson(bare) === undefined ? text : bare;
}

function resourcesIn(content: unknown): (readonly [FieldPath, unknown])[] {
  if (content === null || content === undefined) return [];
  const kind = stringAt(content, 'kind');
  const isList = kind === 'List' || (kind?.endsWith('List') && Array.isArray(field(content, 'items')));
  if (!isList) return [[[], content]];
  return arrayAt(content, 'items').map((item, index) => [['items', index], item]);
}

/** Where the field is written or, if it is not, the nearest one around it. */
function offsetOf(document: Document | undefined, path: FieldPath): number {
  let node: unknown = document?.contents;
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
