import type { Cause, Reason } from '../reasons.js';

/** Ends a trace. Its message is published, so it never quotes helm, kustomize, a chart or a server. */
export class TraceFailure extends Error implements Cause {
  constructor(
    readonly reason: Reason,
    message: string,
    /** A lasting failure would recur on the same inputs, so only a change of those is worth another trace. */
    readonly nature: 'lasting' | 'transient' = 'transient',
  ) {
    super(message);
  }
}

export function isLasting(error: unknown): error is TraceFailure {
  return error instanceof TraceFailure && error.nature === 'lasting';
}

/** For `catch`, where a lasting failure only means that there is no result. */
export function unlessTransient(error: unknown): undefined {
  if (!isLasting(error)) throw error;
  return undefined;
}
