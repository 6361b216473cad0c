/** The first `most` items in words, and a last line that counts the others. */
export function firstFew<T>(items: readonly T[], most: number, describe: (item: T) => string): string[] {
  const shown = items.slice(0, most).map((item) => describe(item));
  return items.length > most ? [...shown, `and ${items.length - most} more`] : shown;
}

/** The same on one line, as in `a, b and 3 more`. */
export function listFew<T>(items: readonly T[], most: number, describe: (item: T) => string): string {
  const lines = firstFew(items, most, describe);
  return [lines.slice(0, most).join(', '), ...lines.slice(most)].join(' ');
}
