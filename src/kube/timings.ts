/** The waits of the connection, of its watches and of the Lease, in milliseconds. */
export const TIMINGS = {
  /** For a connection, for the start of an answer, and for each further part of it. */
  answerMs: 10_000,
  /** A connection that has not answered one ping by the time of the next is dead. */
  pingMs: 10_000,
  /** Without pings, the end that the server owes a watch is the only sign of life, so it has to come soon. */
  unpingedWatchMs: 20_000,
  /** How late the end of a watch may be. */
  watchGraceMs: 5000,
  longestBackoffMs: 15_000,
  /** Asking the library for credentials reads files and may start a plugin, which is too much for every request. */
  credentialsFreshMs: 10_000,
  /** How long a release keeps its ReleaseTrace, and the tracer its memory of it, after its last gate has gone. */
  untracedGraceMs: 120_000,
  // These three are client-go's.
  leaseMs: 15_000,
  renewDeadlineMs: 10_000,
  leaseRetryMs: 2000,
};

export type Timings = Readonly<typeof TIMINGS>;

declare global {
  /** Tests set it from a preloaded module, so that they run the released executable and it needs no flag for them. */
  var rendergateTestTimings: Partial<Timings> | undefined;
}
