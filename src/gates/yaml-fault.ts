/** Says where a YAML document is wrong, in fixed words. The parser's messages quote the text, which may be a password. */
import { isScalar, visit, type Document, type ErrorCode } from 'yaml';

interface YamlFault {
  readonly offset: number;
  readonly cause: string;
}

const QUOTE = 'put quotes around a value that starts with a special character';
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape; use single quotes',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value with ": " in it needs quotes',
  DUPLICATE_KEY: 'a key is repeated; a "---" between two objects may be missing',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its ": ", or the indentation is wrong',
  TAB_AS_INDENT: 'a tab is used for indentation; use spaces',
  BAD_ALIAS: `an alias (*) has no anchor; ${QUOTE}`,
};

export function findYamlFault(document: Document.Parsed, text: string): YamlFault | undefined {
  const [error] = document.errors;
  const [offset, code] = error ? [error.pos[0], error.code] : (findBadNode(document) ?? []);
  if (offset === undefined || code === undefined) return undefined;
  const cause = CAUSES[code] ?? `a character is out of place; ${QUOTE}`;
  return { offset, cause: pasteFault(text, offset) ?? `invalid YAML: ${cause}` };
}

/** A repeated key, or an alias without an anchor. The parser gives no place for the latter. */
function findBadNode(document: Document): readonly [number, ErrorCode] | undefined {
  const anchors = new Set<string | undefined>();
  const keysByMap = new Map<unknown, Set<unknown>>();
  let found: readonly [number, ErrorCode] | undefined;
  visit(document, {
    Value: (_, { anchor }) => void anchors.add(anchor),
    Alias: (_, { source, range }) => {
      if (!anchors.has(source)) found ??= [range?.[0] ?? 0, 'BAD_ALIAS'];
    },
    Pair: (_, { key }, path) => {
      if (!isScalar(key)) return;
      const keys = keysByMap.get(path.at(-1)) ?? new Set();
      if (keys.has(key.value)) found ??= [key.range?.[0] ?? 0, 'DUPLICATE_KEY'];
      keysByMap.set(path.at(-1), keys.add(key.value));
    },
  });
  return found;
}

/** What copying from a web page leaves on a line. */
function pasteFault(text: string, offset: number): string | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1);
  if (line.startsWith('```')) return 'a Markdown fence is not YAML: remove the line';
  return line.includes('\u00a0') ? 'the line holds a no-break space: use a plain one' : undefined;
}
