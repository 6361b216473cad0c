const UNITS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|[u\u00b5\u03bc]s|ms|s|m|h)/guy;
/** Where Go's 64 bits of nanoseconds end. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** Reads a Go duration such as `1m30s` into milliseconds. Returns undefined for anything else, or a negative one. */
export function parseDuration(text: string): number | undefined {
  const body = text.replace(/^\+/, '');
  if (body === '0') return 0;
  let total = 0;
  let length = 0;
  for (const [part, amount, unit = ''] of body.matchAll(PART)) {
    total += Number(amount) * (UNITS[unit] ?? NaN);
    length += part.length;
  }
  return length > 0 && length === body.length && total <= LONGEST_MS ? total : undefined;
}

/** Writes a duration as Go does, to the second, such as `1h30m`. */
export function formatDuration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce((text, [unit, n]) => (n > 0 ? `${text}${n}${unit}` : text), '') || '0s';
}

/** Reads an RFC 3339 time. `Date.parse` alone would take nearly anything, `1` included. */
export function parseTime(text: string | undefined): number | undefined {
  if (text === undefined || !/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text))
    return undefined;
  const time = Date.parse(text);
  // It takes 30 February for a day in March.
  const day = text.slice(0, 10);
  return Number.isNaN(time) || !formatTime(Date.parse(day)).startsWith(day) ? undefined : time;
}

export function formatTime(time: number): string {
  return new Date(time).toISOString();
}
