import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringAt } from '../domain/json.js';
import { TraceFailure } from './failure.js';
import type { Limits } from './limits.js';

/** The private folder of one pass, and what bounds the work done in it. */
export class Workspace {
  private constructor(
    readonly folder: string,
    readonly limits: Limits,
    readonly signal: AbortSignal,
  ) {}

  /** The folder holds Helm values and rendered Secrets, so it goes as soon as the work has ended. */
  static async use<T>(
    limits: Limits,
    signal: AbortSignal,
    work: (space: Workspace) => Promise<T>,
  ): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), 'rendergate-')).catch((error: unknown) => {
      const code = stringAt(error, 'code') ?? 'unknown error';
      throw new TraceFailure('RenderFailed', `cannot make a folder in ${tmpdir()} (${code})`);
    });
    try {
      return await work(new Workspace(folder, limits, signal));
    } finally {
      await rm(folder, { recursive: true, force: true, maxRetries: 2 });
    }
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  async write(name: string, content: string | Buffer): Promise<string> {
    const path = this.path(name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }
}
