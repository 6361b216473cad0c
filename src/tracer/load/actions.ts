/** Splits the actions of a Go template into tokens. It knows strings and comments, in which `}}` ends nothing. */

export interface Token {
  readonly text: string;
  /** Where it starts in the template. */
  readonly at: number;
}

const STRING = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`|'(?:[^'\\\n]|\\.[^'\n]{0,8})'/;
const TOKEN = new RegExp(`\\s*(${STRING.source}|-?}}|[$.]?\\w+|\\S)`, 'y');
const COMMENT = /^(- )?\s*\/\*/;

/** The tokens of each action, the last of which is its `}}`. What Go would not parse is left out. */
export function* actionsIn(template: string): Generator<Token[]> {
  for (let at = template.indexOf('{{'); at !== -1; at = template.indexOf('{{', at)) {
    at += 2;
    if (COMMENT.test(template.slice(at, at + 8))) {
      at = endOf(template, '*/', at);
      continue;
    }
    const tokens: Token[] = [];
    while (!isEnd(tokens.at(-1))) {
      TOKEN.lastIndex = at;
      const [whole, text] = TOKEN.exec(template) ?? [];
      if (whole === undefined || text === undefined) return;
      at += whole.length;
      // A string that is never closed would be searched to the end of its line again at each quote.
      if (text === '"') {
        at = endOf(template, '\n', at);
        break;
      }
      tokens.push({ text, at: at - text.length });
    }
    if (isEnd(tokens.at(-1))) yield tokens;
  }
}

export function isEnd(token: Token | undefined): boolean {
  return token?.text === '}}' || token?.text === '-}}';
}

function endOf(template: string, mark: string, from: number): number {
  const at = template.indexOf(mark, from);
  return at === -1 ? template.length : at;
}
