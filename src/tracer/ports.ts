import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import type { LiveReader, RemoteRef } from '../domain/reads.js';
import type { Conclusion } from '../domain/trace/finding.js';

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
}

/** Flux's field manager. A dry run uses it too. */
export const FIELD_MANAGER = 'helm-controller';

/** The tracer's way to the cluster. It has no means to write. */
export interface Ports extends LiveReader {
  /** A GET to the API server. It resolves on any status, and a rejection's message is fit to publish. */
  get(path: string, headers: Readonly<Record<string, string>>, signal: AbortSignal): Promise<Reply>;
  /** A forced server-side apply as Flux's, but always with `dryRun=All`. It resolves as `get` does. */
  dryRunApply(
    path: string,
    body: string,
    headers: Readonly<Record<string, string>>,
    signal: AbortSignal,
  ): Promise<Reply>;
  /** The same for a remote cluster, by its kubeconfig in base64. Only the hub's have it, and only with --remote-clusters. */
  readonly remote?: (ref: RemoteRef, kubeconfig: string) => Ports;
}

/** A trace's place in the scheduler. */
export interface Turn {
  /** Starts helm or kustomize when a slot is free. If `evicted` aborts, the run must end, and is started again later. */
  run<T>(program: (evicted?: AbortSignal) => Promise<T>): Promise<T>;
  /** Counts the time until a remote cluster has answered. A trace that waits too long makes way for others. */
  awaitRemote<T>(answer: Promise<T>): Promise<T>;
}

export interface Observer {
  /** A step of a trace begins. */
  step?(description: string): void;
  rendered?(result: 'succeeded' | 'failed'): void;
  traced?(seconds: number, state: Conclusion['state']): void;
  /** A bug of ours. */
  crashed?(error: unknown): void;
}
