/** Tells whether a stored text differs from its renders only in what is random or a timestamp. */

const NAMES =
  '(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}|UTC|GMT|[AP]M';
const CLOCK_PART = new RegExp(`^(?:[\\dTZ]+|${NAMES})$`);
const CLOCK_GAP = /^[-+:/., ]{1,2}$/;
const TOKEN = /[A-Za-z0-9]+|[^A-Za-z0-9]+/g;
const PEM_BODY = /(?<=-----BEGIN [A-Z0-9 ]{1,40}-----)[A-Za-z0-9+/=\s]+/g;
/** A longer line that varies is ignored whole, as splitting it would block the event loop. */
const MAX_FRAMED_LENGTH = 100_000;

/** The start and the end that every render shares. */
export interface Frame {
  readonly prefix: string;
  readonly suffix: string;
}

/** Whether another render could have given `stored`. They are compared line by line. */
export function fits(stored: string, renders: readonly string[]): boolean {
  if (renders.every((render) => render === renders[0])) return stored === renders[0];
  const storedLines = linesOf(stored);
  const rendersLines = renders.map(linesOf);
  const count = rendersLines[0]?.length;
  if (rendersLines.some((lines) => lines.length !== count)) {
    return likenessTo(rendersLines.map((lines) => lines.join('\n')))(storedLines.join('\n'));
  }
  return (
    storedLines.length === count &&
    storedLines.every((line, index) => likenessTo(rendersLines.map((lines) => lines[index] ?? ''))(line))
  );
}

/** What the renders share, line by line. It is the same for any other renders of the same text. */
export function stablePart(renders: readonly string[]): unknown {
  const lines = renders.map(linesOf);
  const [first = []] = lines;
  if (lines.some(({ length }) => length !== first.length))
    return frameOf(lines.map((each) => each.join('\n')));
  return first.map((line, index) => {
    const versions = lines.map((each) => each[index] ?? '');
    return versions.every((version) => version === line) ? line : frameOf(versions);
  });
}

/** Like `fits`, for one line and for many texts to test. */
export function likenessTo(renders: readonly string[]): (stored: string) => boolean {
  if (renders.every((render) => render === renders[0])) return (stored) => stored === renders[0];
  const { prefix, suffix } = frameOf(renders);
  return (stored) => stored.startsWith(prefix) && stored.endsWith(suffix);
}

/**
 * Renders that are seconds apart share most of a timestamp, and random words share a letter now and then. So the
 * frame stops short of the word, or the whole date and time, in which they begin to differ.
 */
export function frameOf(renders: readonly string[]): Frame {
  if (renders.some(({ length }) => length > MAX_FRAMED_LENGTH)) return { prefix: '', suffix: '' };
  const tokens = renders.map((render): string[] => render.match(TOKEN) ?? []);
  const prefix = sharedStart(tokens).join('');
  const suffix = sharedStart(tokens.map((list) => list.toReversed()));
  // Base64 has padding or not, by its length.
  return { prefix, suffix: suffix.reverse().join('').replace(/^=+/, '') };
}

function sharedStart([first = [], ...others]: readonly (readonly string[])[]): string[] {
  const differs = first.findIndex((token, index) => others.some((other) => other[index] !== token));
  let end = differs === -1 ? first.length : differs;
  const isClock = (index: number): boolean => CLOCK_PART.test(first[index] ?? '');
  if (CLOCK_GAP.test(first[end] ?? '') && isClock(end - 1)) end--;
  while (isClock(end) && CLOCK_GAP.test(first[end - 1] ?? '') && isClock(end - 2)) end -= 2;
  return first.slice(0, end);
}

/** A certificate's lines can agree between renders by coincidence, so its body counts as one word. */
function linesOf(text: string): string[] {
  return text.replace(PEM_BODY, (body) => Buffer.from(body.replace(/\s/g, '')).toString('hex')).split('\n');
}
