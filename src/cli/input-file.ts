import { createReadStream } from 'node:fs';
import { UsageError } from '../domain/usage-error.js';
import { LIMITS } from '../gates/cluster-gate/limits.js';
import { codeOf } from '../kube/errors.js';

/** Reads the file of `-f`. It stops just past the limit, so that the caller can refuse a file that is too large. */
export async function readInputFile(
  file: string,
  maxBytes: number = LIMITS.fileBytes,
): Promise<{ bytes: Buffer; name: string }> {
  // The error below would print the text, with a release's values.
  if (file.includes('\n'))
    throw new UsageError('--filename: expected a path, or - for standard input, not the text of a file');
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      if (Buffer.isBuffer(chunk)) chunks.push(chunk);
      size += chunks.at(-1)?.length ?? 0;
      if (size > maxBytes) break;
    }
  } catch (error) {
    throw new UsageError(`${file}: cannot read it (${codeOf(error) ?? 'failed'})`);
  }
  return { bytes: Buffer.concat(chunks), name: file === '-' ? 'stdin' : file };
}
