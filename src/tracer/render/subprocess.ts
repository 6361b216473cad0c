import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { promisify } from 'node:util';
import { field, stringAt } from '../../domain/json.js';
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
  const run = promisify(execFile)(file, args, {
    cwd: space.folder,
    timeout: Math.ceil(seconds * 1000),
    killSignal: 'SIGKILL',
    maxBuffer: releaseBytes,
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

  // The option `signal` would send SIGTERM, which helm ignores while it renders, and would not wait for the end.
  const kill = (): void => void run.child.kill('SIGKILL');
  for (const signal of signals) signal.addEventListener('abort', kill);
  const [result] = await Promise.allSettled([run]);
  for (const signal of signals) signal.removeEventListener('abort', kill);

  for (const signal of signals) signal.throwIfAborted();
  if (result.status === 'fulfilled') return { ok: true, stdout: result.value.stdout };
  const code = field(result.reason, 'code');
  const stderr = stringAt(result.reason, 'stderr')?.slice(0, STDERR_KEPT) ?? '';
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') throw tooLarge(`the output of ${program}`, releaseBytes);
  if (typeof code === 'string') throw cannotStart(file, code);
  if (code === 126 || code === 127) throw cannotStart(program, code === 127 ? 'ENOENT' : 'EACCES');
  if (run.child.killed) {
    const message = `${program} did not finish within ${seconds} s; --render-timeout sets this limit`;
    throw new TraceFailure('LimitExceeded', message);
  }
  if (code === null)
    throw new TraceFailure('RenderFailed', `${program} was killed, perhaps because memory ran out`);
  if (code === 2 && GO_OUT_OF_MEMORY.test(stderr)) {
    throw new TraceFailure('LimitExceeded', `${program} needs more than ${memoryBytes / MIB} MiB of memory`);
  }
  return { ok: false, stderr };
}

function cannotStart(program: string, code: string): TraceFailure {
  const cause = code === 'ENOENT' ? 'is not on PATH' : `cannot be started (${code})`;
  return new TraceFailure('RenderFailed', `${program} ${cause}, and tracing needs it`);
}
