import { arrayAt, stringAt } from '../domain/json.js';

/**
 * A request that failed. The server's own message is never kept: a 422 or a webhook's denial can echo the whole
 * object, Secret data and Helm values included.
 */
export class ApiError extends Error {
  constructor(
    message: string,
    /** Unset if no answer came, in which case a write may or may not have happened. */
    readonly status?: number,
    readonly retryAfterMs?: number,
    /** From the Status object. A proxy's error page has none. */
    readonly reason?: string,
  ) {
    super(message);
    // It is never shown, and its frames would keep each of thousands of broken watches in memory.
    this.stack = undefined;
  }
}

/** The connection failed, or gave no answer in time. The server has refused nothing. */
export class Disconnected extends ApiError {}

/** The server is winding the connection down in good order. What ran on it can go on where it was, on another. */
export class Draining extends Disconnected {}

/** A remote cluster has sent more than it may. */
export class TooMuch extends ApiError {}

export function hasStatus(error: unknown, ...statuses: readonly number[]): boolean {
  return error instanceof ApiError && error.status !== undefined && statuses.includes(error.status);
}

/** Not even a reason or a field's name of a remote cluster's is repeated. */
export function withoutWords(error: ApiError): ApiError {
  const { status, retryAfterMs, reason } = error;
  return status === undefined
    ? error
    : new ApiError(`the API server answered ${status}`, status, retryAfterMs, reason);
}

export function retryAfterOf(error: unknown): number {
  return (error instanceof ApiError ? error.retryAfterMs : undefined) ?? 0;
}

/** Keeps the code, the reason and the names of the fields at fault from a Status object. */
export function statusError(status: number, body: unknown, retryAfterMs?: number): ApiError {
  const reason = stringAt(body, 'reason')?.match(/^[A-Za-z]{1,40}$/)?.[0];
  const fields = arrayAt(body, 'details', 'causes').flatMap(
    (cause) => stringAt(cause, 'field')?.match(/^[\w.[\]/-]{1,100}$/) ?? [],
  );
  const parts = [
    'the API server answered',
    status,
    reason,
    fields.length > 0 && `(${fields.slice(0, 3).join(', ')})`,
  ];
  return new ApiError(parts.filter(Boolean).join(' '), status, retryAfterMs, reason);
}

/** Keeps only the code of a socket, TLS or HTTP/2 error, as Node's messages may quote a header. */
export function connectionError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const cause = error instanceof Error ? error.cause : undefined;
  if (cause instanceof ApiError) return cause;
  return new Disconnected(
    `the connection to the API server failed (${codeOf(cause) ?? codeOf(error) ?? 'closed'})`,
  );
}

export function codeOf(error: unknown): string | undefined {
  return stringAt(error, 'code');
}
