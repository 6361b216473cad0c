import { createHash } from 'node:crypto';
import { blake3 } from '@noble/hashes/blake3';

/** A check of bytes against a digest of Flux's, such as `sha256:…`. */
export interface Digest {
  update(bytes: Buffer): void;
  /** To be asked once, after the last bytes. */
  matches(): boolean;
}

export const ALGORITHMS = 'sha1, sha256, sha384, sha512 or blake3';

export function parseDigest(text: string): Digest | undefined {
  const [, algorithm, expected] = /^(sha1|sha256|sha384|sha512|blake3):([0-9a-f]+)$/.exec(text) ?? [];
  if (algorithm === undefined) return undefined;
  const hash = algorithm === 'blake3' ? blake3.create({}) : createHash(algorithm);
  return {
    update: (bytes) => void hash.update(bytes),
    matches: () => Buffer.from(hash.digest()).toString('hex') === expected,
  };
}
