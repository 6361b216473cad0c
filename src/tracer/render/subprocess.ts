import { spawn } from 'node:child_process';
import { devNull } from 'node:os';
import { stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { MIB, tooLarge } from '../../domain/trace/limits.js';
import type { Workspace } from '../workspace.js';

export type HelmProgram = 'helm' | 'helm4.1' | 'helm3';

export interface Command {
  readonly program: HelmProgram | 'kustomize';
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** Each kills the program, and fails the run with its reason. */
  readonly signals?: readonly (AbortSignal | undefined)[];
}

export type Exit =
  | { readonly ok: true; readonly stdout: string }
  /** `stderr` may hold Secret values. Match it, but never show it. */
  | { readonly ok: false; readonly stderr: string };

const HELM_FOLDERS = ['HELM_CONFIG_HOME', 'HELM_DATA_HOME', 'HELM_CACHE_HOME'];
const STDERR_KEPT = 64 * 1024;
const GO_OUT_OF_MEMORY =
  /^(fatal error: (runtime: )?(out of memory|cannot allocate memory)|runtime: out of memory)/m;

/** Runs helm or kustomize with limits on time, memory and output, and without our environment variables. */
export async function runContained(space: Workspace, command: Command): Promise<Exit> {
  const { program, env } = command;
  const { renderSeconds: seconds, memoryBytes, releaseBytes } = space.limits;
  const signals = [space.signal, ...(command.signals ?? [])].filter((signal) => signal !== undefined);
  for (const signal of signals) signal.throwIfAborted();
  space.countRun();

  // The CPU limit ends a render that is still running after this process was killed. Only Linux has prlimit.
  const caps = ['prlimit', `--data=${memoryBytes}`, `--cpu=${Math.ceil(seconds * 4)}`, '--core=0', '--'];
  const [file = program, ...args] = [...(process.platform === 'linux' ? caps : []), program, ...command.args];
  const child = spawn(file, args, {
    cwd: space.folder,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: {
      PATH: process.env.PATH,
      // A version manager's shim needs HOME. Helm is kept out of it, and so finds no plugin, repository or cache.
      HOME: process.env.HOME,
      ...Object.fromEntries(HELM_FOLDERS.map((name) => [name, space.path('home')])),
      // Each render has a server of its own, so a cache of discovery would be written and never read.
      KUBECACHEDIR: devNull,
      TMPDIR: space.folder,
      GOMAXPROCS: '2',
      // Collecting garbage is a good part of a short run.
      GOGC: '300',
      // A soft limit, which makes Go collect garbage before it reaches the hard one.
      GOMEMLIMIT: String(memoryBytes / 2),
      ...env,
    },
  });

  let failure: TraceFailure | undefined;
  const kill = (): void => {
    child.kill('SIGKILL');
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const fail = (cause: TraceFailure): void => {
    failure ??= cause;
    kill();
  };
  const deadline = setTimeout(
    () =>
      fail(
        new TraceFailure(
          'LimitExceeded',
          `${program} did not finish within ${seconds} s; --render-timeout sets this limit`,
        ),
      ),
    seconds * 1000,
  );
  for (const signal of signals) signal.addEventListener('abort', kill);

  const stdout: Buffer[] = [];
  let size = 0;
  let stderr = '';
  child.stdout.on('data', (chunk: Buffer) => {
    stdout.push(chunk);
    if ((size += chunk.length) > releaseBytes) fail(tooLarge(`the output of ${program}`, releaseBytes));
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (stderr.length < STDERR_KEPT) stderr += text;
  });
  child.on('error', (error) => fail(cannotStart(file, stringAt(error, 'code'))));
  const code = await new Promise<number | null>((resolve) => child.once('close', resolve));
  clearTimeout(deadline);
  for (const signal of signals) signal.removeEventListener('abort', kill);

  for (const signal of signals) signal.throwIfAborted();
  if (failure) throw failure;
  if (code === 0) return { ok: true, stdout: Buffer.concat(stdout).toString() };
  if (code === 126 || code === 127) throw cannotStart(program, code === 127 ? 'ENOENT' : 'EACCES');
  if (code === null)
    throw new TraceFailure('RenderFailed', `${program} was killed, perhaps because memory ran out`);
  if (code === 2 && GO_OUT_OF_MEMORY.test(stderr)) {
    throw new TraceFailure('LimitExceeded', `${program} needs more than ${memoryBytes / MIB} MiB of memory`);
  }
  return { ok: false, stderr };
}

function cannotStart(program: string, code = 'unknown error'): TraceFailure {
  const cause = code === 'ENOENT' ? 'is not on PATH' : `cannot be started (${code})`;
  return new TraceFailure('RenderFailed', `${program} ${cause}, and tracing needs it`);
}
