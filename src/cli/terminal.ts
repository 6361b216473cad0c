import { oneLine } from '../domain/text.js';
import type { Environment } from '../app/cluster.js';
import type { Screen } from '../report/screen.js';

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36 } as const;

type Stream = Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns'>>;

export function screenOf(stream: Stream, env: Environment): Screen {
  const hasColour = isTerminal(stream, env) && !env.NO_COLOR;
  return {
    width: stream.isTTY && stream.columns ? stream.columns : Infinity,
    paint: (colour, text) => (hasColour && text !== '' ? `\x1b[${CODES[colour]}m${text}\x1b[0m` : text),
  };
}

/** One line, written over and over, and only on a terminal. The empty text wipes it. */
export function progressOn(stream: NodeJS.WriteStream, env: Environment): (text: string) => void {
  return (text) => {
    if (isTerminal(stream, env))
      stream.write(`\r\x1b[K${text && oneLine(`${text}...`, screenOf(stream, env).width - 1)}`);
  };
}

function isTerminal({ isTTY }: Stream, env: Environment): boolean {
  return isTTY === true && env.TERM !== 'dumb';
}
