import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { hash } from '../domain/hash.js';
import { stringAt } from '../domain/json.js';
import { TraceFailure } from '../domain/trace/failure.js';
import type { Limits } from '../domain/trace/limits.js';
import type { Turn } from './ports.js';

/** The private folder of one trace, and what bounds the work done in it. */
export class Workspace {
  #names = 0;
  #runs = 0;

  private constructor(
    readonly folder: string,
    readonly limits: Limits,
    readonly signal: AbortSignal,
    readonly inSlot: Turn['run'],
  ) {}

  /** The folder holds Helm values and rendered Secrets, so it goes as soon as the work has ended. */
  static async use<T>(
    limits: Limits,
    signal: AbortSignal,
    work: (space: Workspace) => Promise<T>,
    turn?: Turn,
  ): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), `${prefix()}${process.pid}-`)).catch((error: unknown) => {
      const code = stringAt(error, 'code') ?? 'unknown error';
      throw (
        diskFailure(error) ??
        new TraceFailure('RenderFailed', `cannot make a folder in ${tmpdir()} (${code})`)
      );
    });
    try {
      return await work(new Workspace(folder, limits, signal, (program) => turn?.run(program) ?? program()));
    } catch (error) {
      throw diskFailure(error) ?? error;
    } finally {
      await rm(folder, { recursive: true, force: true, maxRetries: 2 });
    }
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  /** A name that no other work of the trace has, so that renders can run side by side. */
  unique(name: string): string {
    return `${++this.#names}-${name}`;
  }

  /** Fails once the trace has started as many programs as it may. */
  countRun(): void {
    if (++this.#runs > this.limits.runs) {
      throw new TraceFailure(
        'LimitExceeded',
        `the release needs more than ${this.limits.runs} runs of helm and kustomize`,
      );
    }
  }

  async write(name: string, content: string | Buffer): Promise<string> {
    const path = this.path(name);
    if (name.includes('/')) await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }
}

/** Removes the folders of processes that were killed. Call it before the first trace: a container reuses its pid. */
export async function removeAbandonedWorkspaces(): Promise<void> {
  const ours = new RegExp(`^${prefix()}(\\d+)-\\w{6}$`);
  // A temporary folder that cannot be used is reported by the first trace.
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const pid = Number(ours.exec(name)?.[1]);
    if (pid > 0 && (pid === process.pid || !isRunning(pid)))
      await rm(join(tmpdir(), name), { recursive: true, force: true }).catch(() => undefined);
  }
}

/** Containers may share a temporary folder, but a pid means something only on its own host. */
function prefix(): string {
  return `rendergate-${hash(hostname()).toString(36)}-`;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return stringAt(error, 'code') !== 'ESRCH';
  }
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
