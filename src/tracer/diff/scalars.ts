/** The texts and numbers in a value, without its keys. A boolean tells too little to count. */
export function scalarsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value === 'number' || typeof value === 'bigint') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(scalarsOf) : [];
}

export function linesIn(value: unknown): string[] {
  return scalarsOf(value).flatMap((text) => text.split('\n'));
}
