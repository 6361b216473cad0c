import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface ProcessOptions {
  /** Added to a bare environment. Nothing of the user's is inherited but PATH and Go's tuning. */
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  cwd?: string;
}

let session: { folder: string; tell(line: string): void } | undefined;

function currentSession() {
  if (session) return session;
  const folder = mkdtempSync(join(tmpdir(), 'rendergate-test-'));
  const janitor = spawn('sh', [join(ROOT, 'tests/support/janitor.sh'), folder], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  janitor.unref();
  (janitor.stdin as Socket).unref();
  process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return (session = { folder, tell: (line) => janitor.stdin.write(`${line}\n`) });
}

/** A new folder that is removed when this process ends, however it ends. */
export function tempDir(name = 'dir'): string {
  return mkdtempSync(join(currentSession().folder, `${name}-`));
}

/** A child that cannot outlive this process, and cannot find the user's kubeconfig or Helm settings. */
export class Child {
  stdout = '';
  stderr = '';
  running = true;
  readonly pid: number;
  readonly exited: Promise<Exit>;
  /** The signals that it was sent on purpose. */
  protected readonly signals = new Set<NodeJS.Signals>();

  constructor(command: string, args: readonly string[], { env, input, cwd }: ProcessOptions = {}) {
    const { folder, tell } = currentSession();
    const PATH = [join(ROOT, '.tools/bin'), process.env.PATH].join(delimiter);
    const { GOMAXPROCS, GOGC } = process.env;
    const child = spawn(command, args, {
      cwd,
      detached: true,
      env: { PATH, HOME: folder, TMPDIR: folder, GOMAXPROCS, GOGC, ...env },
    });
    child.on('error', () => {});
    if (child.pid === undefined)
      throw new Error(`Cannot start ${command}. \`make tools\` installs the test tools.`);
    this.pid = child.pid;
    tell(`+ ${this.pid}`);
    child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    child.stdin.on('error', () => {}).end(input);
    child.once('exit', () => {
      // Whatever the child left in its group goes with it.
      this.send(-this.pid, 'SIGKILL');
      this.running = false;
      tell(`- ${this.pid}`);
    });
    this.exited = new Promise((resolve) =>
      child.once('close', (code, signal) =>
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr }),
      ),
    );
  }

  signal(signal: NodeJS.Signals): void {
    if (this.running) this.signals.add(signal);
    this.send(this.pid, signal);
  }

  /** Sends the signal and waits for the exit. A child that ignores it is killed after 20 s. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Exit> {
    this.signal(signal);
    const deadline = setTimeout(() => this.send(this.pid, 'SIGKILL'), 20_000);
    return this.exited.finally(() => clearTimeout(deadline));
  }

  private send(pid: number, signal: NodeJS.Signals): void {
    try {
      if (this.running) process.kill(pid, signal);
    } catch {
      // It has gone already.
    }
  }
}

/** Runs a command to its end, whatever its exit code. */
export function run(command: string, args: readonly string[], options?: ProcessOptions): Promise<Exit> {
  return new Child(command, args, options).exited;
}

/** The output of a command that must succeed. */
export async function output(
  command: string,
  args: readonly string[],
  options?: ProcessOptions,
): Promise<string> {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited ${code}: ${stderr}`);
  return stdout;
}
