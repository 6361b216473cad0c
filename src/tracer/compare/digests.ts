import { asText } from '../../domain/paths.js';
import { fits } from './random-text.js';

/**
 * At its install, a chart may hash a Secret that it has just made up (`checksum/secret`). Ever after it hashes the
 * one that it finds, so the stored digest differs for good although nothing has changed.
 */
const DIGEST = /(?<![A-Za-z0-9])[0-9a-f]{7,}(?![A-Za-z0-9])/g;

export function differOnlyInDigests(stored: unknown, renders: readonly unknown[]): boolean {
  return fitsWithout(stored, renders, () => true);
}

/** `installs` are the same field from two installs, rendered as if the release's own objects did not exist. */
export function differOnlyInRandomDigests(
  stored: unknown,
  renders: readonly unknown[],
  installs: readonly unknown[],
): boolean {
  const [first = [], second = []] = installs.map((value): string[] => asText(value).match(DIGEST) ?? []);
  return fitsWithout(stored, renders, (index) => first[index] !== second[index]);
}

function fitsWithout(
  stored: unknown,
  renders: readonly unknown[],
  ignored: (index: number) => boolean,
): boolean {
  if (typeof stored !== 'string' || !renders.every((render) => typeof render === 'string')) return false;
  const blank = (text: string): string => {
    let index = 0;
    return text.replace(DIGEST, (digest) => (ignored(index++) ? '0' : digest));
  };
  return fits(blank(stored), renders.map(blank));
}
