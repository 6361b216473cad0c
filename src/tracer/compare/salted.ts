/**
 * `htpasswd` and `bcrypt` give another hash of the same password each time. So each hash in a write is replaced by a
 * word that stands for its password, and that compares like any other word.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { bcryptVerify } from 'hash-wasm';
import { HASH_MARK } from '../load/pin.js';
import type { Render } from '../render/manifest.js';
import type { Write } from './writes.js';

/** Helm always uses cost 10. A hash with a higher cost could take hours to check. */
export const SALTED_HASH = /\$2a\$10\$[./A-Za-z0-9]{53}/;
const STAND_IN = new RegExp(`${HASH_MARK}[01]x([0-9a-f]*)x`, 'g');
const EITHER = new RegExp(`${SALTED_HASH.source}|${STAND_IN.source}`, 'g');

/** `pinned` is a pinned render of the upgrade, whose stand-ins tell the passwords. */
export async function withoutSalt(write: Write, pinned: Render): Promise<Write> {
  // A hash that the chart only copies has no password here, and stays as it is.
  const passwords = [...write.read(pinned).matchAll(EITHER)].map(([, hex]) => hex);
  const stored: (string | undefined)[] = [];
  for (const [index, hash] of (write.before.match(EITHER) ?? []).entries()) {
    const hex = passwords[index];
    const isOther = hex !== undefined && !(await isHashOf(hex, hash));
    stored.push(isOther ? Buffer.from(hash).toString('hex') : hex);
  }
  return {
    ...write,
    before: withWords(write.before, stored),
    after: withWords(write.after, passwords),
    read: (other, around) => write.read(other, around).replace(STAND_IN, `${HASH_MARK}$1`),
  };
}

/** bcrypt reads 72 bytes at most, and takes an empty password for a NUL. A check blocks for about 50 ms. */
async function isHashOf(hex: string, hash: string): Promise<boolean> {
  await nextTurn();
  return bcryptVerify({ password: Buffer.from(hex || '00', 'hex').subarray(0, 72), hash });
}

function withWords(text: string, passwords: readonly (string | undefined)[]): string {
  const left = [...passwords];
  return text.replace(EITHER, (hash) => {
    const hex = left.shift();
    return hex === undefined ? hash : HASH_MARK + hex;
  });
}
