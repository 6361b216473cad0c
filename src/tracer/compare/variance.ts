import { setTimeout as sleep } from 'node:timers/promises';
import type { Vocabulary } from '../load/vocabulary.js';
import type { Lookup } from '../render/answers.js';

/** What can make two renders of the same cluster differ. A timestamp only differs once time has passed. */
export type Variance = 'none' | 'random' | 'clock';

/** Every function of Helm's whose result does not depend on its arguments alone. */
const CLOCK = [
  'now',
  'ago',
  'date',
  'dateInZone',
  'date_in_zone',
  'htmlDate',
  'htmlDateInZone',
  'durationRound',
];
const RANDOM = [
  ...['randAlpha', 'randAlphaNum', 'randAscii', 'randBytes', 'randInt', 'randNumeric', 'shuffle', 'uuidv4'],
  ...['genCA', 'genCAWithKey', 'genPrivateKey', 'genSelfSignedCert', 'genSelfSignedCertWithKey'],
  ...['genSignedCert', 'genSignedCertWithKey', 'bcrypt', 'htpasswd', 'encryptAES'],
  // These two iterate over a map, which Go does in random order.
  ...['keys', 'values'],
];

export function varianceOf(vocabulary: Vocabulary, lookups: readonly Lookup[]): Variance {
  const names = (word: string): boolean => vocabulary.names(word);
  // With `tpl`, what a lookup finds may be a template too.
  if (CLOCK.some(names) || (names('tpl') && lookups.some(({ objects }) => objects.length > 0)))
    return 'clock';
  return RANDOM.some(names) ? 'random' : 'none';
}

/** Waits until the clock shows a later second than it did at `time`. */
export async function secondAfter(time: number): Promise<void> {
  await sleep(Math.max(0, Math.floor(time / 1000) * 1000 + 1001 - Date.now()));
}

/** Hours east of UTC at which the date is not UTC's. */
export function zoneOfAnotherDay(time: number): number {
  return new Date(time).getUTCHours() < 11 ? -12 : 14;
}
