import { join } from 'node:path';
import type { Json } from './api.js';
import { eventually, found, Hopeless } from './eventually.js';
import { Metrics } from './metrics.js';
import { Child, ROOT, run, type Exit, type ProcessOptions } from './processes.js';

export const EXECUTABLE = join(ROOT, 'dist/rendergate.cjs');

/** How a bug shows in the log, whether it was caught or ended the process. */
export const BUG = /unexpected error|reason\W+InternalError/;

/** Runs one command of the built executable to its end. Throws on a crash, whose exit code is that of bad usage. */
export async function rendergate(args: readonly string[], options?: ProcessOptions): Promise<Exit> {
  const exit = await run(process.execPath, [EXECUTABLE, ...args], options);
  if (exit.signal) throw new Error(`rendergate died of ${exit.signal}:\n${exit.stderr}`);
  if (BUG.test(exit.stderr)) throw new Error(`rendergate logged a bug:\n${exit.stderr}`);
  return exit;
}

export interface ControllerOptions extends ProcessOptions {
  kubeconfig?: string;
  args?: readonly string[];
  /** For a test that provokes a bug on purpose. */
  mayCrash?: boolean;
}

type Fields = Record<string, string | RegExp>;

const watched = new Set<Controller>();

/** Throws if a controller has crashed since the last call. crash-check.ts calls it for every test. */
export async function assertNoCrashes(): Promise<void> {
  const crashes: string[] = [];
  for (const controller of watched) {
    const { running } = controller;
    const crash = await controller.crash();
    if (crash) crashes.push(`rendergate ${crash}:\n${controller.stderr}`);
    if (crash || !running) watched.delete(controller);
  }
  if (crashes.length > 0) throw new Error(crashes.join('\n'));
}

/** `rendergate run`, from the built executable. Its servers take free loopback ports, whatever `args` say. */
export class Controller extends Child {
  /** Starts it without waiting for anything. */
  constructor({ kubeconfig, args = [], mayCrash, ...options }: ControllerOptions) {
    const flags = [
      ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
      ...args.filter((arg) => !/^--(metrics|health-probe)-bind-address=/.test(arg)),
      '--metrics-bind-address=127.0.0.1:0',
      '--health-probe-bind-address=127.0.0.1:0',
    ];
    super(process.execPath, [EXECUTABLE, 'run', ...flags], options);
    if (!mayCrash) watched.add(this);
  }

  /** Starts it and waits until it is ready. */
  static async start(options: ControllerOptions): Promise<Controller> {
    const controller = new Controller(options);
    try {
      await controller.ready();
    } catch (error) {
      await controller.stop('SIGKILL');
      throw error;
    }
    return controller;
  }

  async ready(): Promise<void> {
    const url = `${await this.url('probes')}/readyz`;
    await eventually(async () => {
      this.assertRunning();
      if ((await fetch(url)).status !== 200) throw new Error(`rendergate is not ready:\n${this.stderr}`);
    });
  }

  /** The log lines so far that have these fields. */
  logs(fields: Fields = {}): Json[] {
    const matches = (actual: Json, wanted: string | RegExp) =>
      typeof wanted === 'string' ? actual === wanted : wanted.test(actual ?? '');
    return this.stderr
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line))
      .filter((entry) => Object.entries(fields).every(([key, wanted]) => matches(entry[key], wanted)));
  }

  /** Waits for a log line that has these fields. */
  logged(fields: Fields): Promise<Json> {
    return found(() => {
      const [entry] = this.logs(fields);
      if (entry) return entry;
      this.assertRunning();
      throw new Error(
        `No line with ${Object.entries(fields).map((pair) => pair.join('='))} in:\n${this.stderr}`,
      );
    });
  }

  async url(server: 'metrics' | 'probes'): Promise<string> {
    return `http://${(await this.logged({ msg: 'listening', server })).address}`;
  }

  async metrics(): Promise<Metrics> {
    this.assertRunning();
    return new Metrics(await (await fetch(`${await this.url('metrics')}/metrics`)).text());
  }

  /** The sum of a metric's series that have these labels, or undefined if there is none. */
  async metric(name: string, labels?: Record<string, string>): Promise<number | undefined> {
    return (await this.metrics()).value(name, labels);
  }

  /** How it has crashed so far, if it has. */
  async crash(): Promise<string | undefined> {
    const exit = this.running ? undefined : await this.exited;
    if (BUG.test(this.stderr)) return 'logged a bug';
    if (exit?.signal) {
      // It handles any other signal from before its first log line.
      const unavoidable = exit.signal === 'SIGKILL' || this.stderr === '';
      return unavoidable && this.signals.has(exit.signal) ? undefined : `died of ${exit.signal}`;
    }
    // 1 is for a lost Lease, and 2 for bad configuration.
    return exit && ![0, 1, 2].includes(exit.code!) ? `exited ${exit.code}` : undefined;
  }

  private assertRunning(): void {
    if (!this.running) throw new Hopeless(`rendergate has exited:\n${this.stderr}`);
  }
}
