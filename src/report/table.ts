import { oneLine } from '../domain/text.js';
import type { Colour, Screen } from './screen.js';

/** A function is told how much room it has. */
export type Cell =
  string | undefined | { readonly text: string; readonly colour: Colour } | ((room: number) => string);

/** The last cell keeps this much, even if the line then wraps. */
const NARROWEST = 40;

/** The last cell of a row takes the rest of the line, and on a terminal is cut to fit. */
export function table(titles: readonly string[], rows: readonly Cell[][], { width, paint }: Screen): string {
  const textOf = (cell: Cell, room?: number): string =>
    oneLine(
      typeof cell === 'function'
        ? cell(room ?? Infinity)
        : typeof cell === 'object'
          ? cell.text
          : (cell ?? ''),
      room,
    );
  const widths = titles.map((title, at) =>
    rows.reduce((most, row) => Math.max(most, textOf(row.slice(0, -1)[at]).length), title.length),
  );
  const line = (cells: readonly Cell[]): string => {
    let used = 0;
    const parts = cells.map((cell, at) => {
      const room = at === cells.length - 1 ? Math.min(Math.max(width - used, NARROWEST), 1000) : undefined;
      const [text, size] = [textOf(cell, room), (widths[at] ?? 0) + 2];
      used += size;
      return (
        (typeof cell === 'object' && text ? paint(cell.colour, text) : text) +
        ' '.repeat(Math.max(size - text.length, 0))
      );
    });
    return parts.join('').trimEnd();
  };
  return [paint('bold', line(titles)), ...rows.map(line), ''].join('\n');
}
