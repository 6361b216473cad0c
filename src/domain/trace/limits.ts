import { TraceFailure } from './failure.js';

export const MIB = 1024 * 1024;

/** What one chart may take. docs/architecture.md states each. */
export const LIMITS = {
  /** For the download, and for each answer of the API server. */
  seconds: 30,
  /** For each run of helm or kustomize. */
  renderSeconds: 120,
  /** Of helm and kustomize, in one trace. */
  runs: 300,
  memoryBytes: 512 * MIB,
  /** A stored release, and the output of a run. */
  releaseBytes: 32 * MIB,
  archiveBytes: 20 * MIB,
  unpackedBytes: 100 * MIB,
  archiveEntries: 10_000,
  /** For each render. Helm sends one discovery request for each lookup, and a few more. */
  lookups: 500,
  discoveryRequests: 1_000,
  /** All that the API server answers in one trace. */
  answerBytes: 32 * MIB,
  objects: 5_000,
  /** As JSON. The API server takes no larger request. */
  objectBytes: 3 * MIB,
  /** One YAML document, which is read in one turn of the event loop. */
  documentBytes: 6 * MIB,
};

export type Limits = Readonly<typeof LIMITS>;

export function tooLarge(what: string, bytes: number): TraceFailure {
  return new TraceFailure(
    'LimitExceeded',
    `${what} is larger than ${Number((bytes / MIB).toFixed(1))} MiB`,
    'lasting',
  );
}

/** A stage of a stream pipeline that fails once more than `max` bytes have passed, over all its uses. */
export function byteBudget(
  what: string,
  max: number,
): (chunks: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  let spent = 0;
  return async function* (chunks) {
    for await (const chunk of chunks) {
      if ((spent += chunk.length) > max) throw tooLarge(what, max);
      yield chunk;
    }
  };
}
