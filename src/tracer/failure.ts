import type { Cause, Reason } from '../domain/reasons.js';

/** Ends a pass. Its message is published, so it never quotes helm, kustomize, a chart or a server. */
export class TraceFailure extends Error implements Cause {
  constructor(
    readonly reason: Reason,
    message: string,
    /** A lasting failure would recur on the same inputs, so only a change of those is worth another pass. */
    readonly nature: 'lasting' | 'passing' = 'passing',
  ) {
    super(message);
  }
}

export function isLasting(error: unknown): error is TraceFailure {
  return error instanceof TraceFailure && error.nature === 'lasting';
}
