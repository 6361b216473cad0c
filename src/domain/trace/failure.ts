import { tmpdir } from 'node:os';
import { stringAt } from '../json.js';
import type { Cause, Reason } from '../reasons.js';

/** Ends a trace. Its message is published, so it never quotes helm, kustomize, a chart or a server. */
export class TraceFailure extends Error implements Cause {
  constructor(
    readonly reason: Reason,
    message: string,
    /** A lasting failure would recur on the same inputs, so only a change of those is worth another trace. */
    readonly nature: 'lasting' | 'passing' = 'passing',
  ) {
    super(message);
  }
}

export function isLasting(error: unknown): error is TraceFailure {
  return error instanceof TraceFailure && error.nature === 'lasting';
}

/** For `catch`, where a lasting failure only means that there is no result. */
export function unlessPassing(error: unknown): undefined {
  if (!isLasting(error)) throw error;
  return undefined;
}

const DISK_FAULTS: Readonly<Record<string, string>> = {
  ENOSPC: 'the disk is full',
  EDQUOT: 'the disk quota is used up',
  EFBIG: 'a file may not be that large',
  EROFS: 'the file system is read-only',
  EIO: 'the disk has failed',
};

/** The failure to report if the error is the fault of our own disk, whatever was being written. */
export function diskFailure(error: unknown): TraceFailure | undefined {
  const code = stringAt(error, 'code') ?? '';
  return Object.hasOwn(DISK_FAULTS, code) ? cannotWrite(`${DISK_FAULTS[code] ?? ''} (${code})`) : undefined;
}

export function cannotWrite(cause: string): TraceFailure {
  return new TraceFailure('RenderFailed', `cannot write in ${tmpdir()}: ${cause}`);
}
