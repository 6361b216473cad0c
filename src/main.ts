// First, before the other modules have made the heap grow.
import './small-heap.js';
import { basename } from 'node:path';
import { describeFlags, parseArguments, type Arguments, type Flag } from './cli/arguments.js';
import { CHECK_FLAGS, RUN_FLAGS, TRACE_FLAGS } from './cli/flags.js';
import { APPROVE_FLAGS, PAUSE_FLAGS, RESUME_FLAGS, STATUS_FLAGS } from './cli/on-call-flags.js';
import { SURVEY_FLAGS } from './cli/trace-flags.js';
import { VERSION } from './app/version.js';
import { oneLine } from './domain/text.js';
import { UsageError } from './domain/usage-error.js';
import { codeOf } from './kube/errors.js';
import { createLog, logBug } from './telemetry/log.js';

interface Command {
  readonly name: string;
  readonly summary: string;
  /** The names of its positional arguments, which may be left out. */
  readonly operands?: readonly string[];
  readonly flags: readonly Flag<unknown>[];
  /** Resolves to the exit code. */
  readonly start: (args: Arguments) => Promise<number>;
}

/** A plugin is often a link to the executable, and `argv[1]` is the name that it was started by. */
const PLUGIN_OF = /^(kubectl|flux)-rendergate(\.\w+)?$/.exec(basename(process.argv[1] ?? ''))?.[1];
const PROGRAM = PLUGIN_OF === undefined ? 'rendergate' : `${PLUGIN_OF} rendergate`;

const COMMANDS: readonly Command[] = [
  {
    name: 'run',
    summary: 'Watch the cluster, and force the upgrades that bring stale releases back in sync',
    flags: RUN_FLAGS,
    start: async (args) => {
      const stop = stopSignal();
      return (await import('./cli/run.js')).run(args, process.env, stop);
    },
  },
  {
    name: 'check',
    summary:
      'Say what is missing or stale and why, without writing anything; exit 0 in sync, 1 not, 2 unknown',
    flags: CHECK_FLAGS,
    start: async (args) => (await import('./cli/check.js')).check(args, process.env),
  },
  {
    name: 'trace',
    summary:
      'Show what HelmReleases look up, and what a force or an edit would change; exit codes as for check',
    operands: ['[NAMESPACE/NAME]'],
    flags: [...Object.values(SURVEY_FLAGS), ...TRACE_FLAGS],
    start: async (args) => (await import('./cli/trace.js')).trace(args, process.env),
  },
  {
    name: 'status',
    summary:
      'Show the state, the plan and the last forces that the controller has recorded for traced releases',
    operands: ['[NAMESPACE/NAME]'],
    flags: STATUS_FLAGS,
    start: async (args) => (await import('./cli/status.js')).status(args, process.env),
  },
  {
    name: 'approve',
    summary: 'Show a plan, ask, and have the controller force exactly that plan; exit 0 approved, 1 not',
    operands: ['[NAMESPACE/NAME]'],
    flags: APPROVE_FLAGS,
    start: async (args) => (await import('./cli/approve.js')).approve(args, process.env),
  },
  {
    name: 'pause',
    summary: 'Stop the forces of one release, of a namespace, or of everything',
    operands: ['[NAMESPACE/NAME]'],
    flags: PAUSE_FLAGS,
    start: async (args) => (await import('./cli/pause.js')).pause(args, process.env),
  },
  {
    name: 'resume',
    summary: 'End a pause, whoever has set it',
    operands: ['[NAMESPACE/NAME]'],
    flags: RESUME_FLAGS,
    start: async (args) => (await import('./cli/pause.js')).resume(args, process.env),
  },
  { name: 'version', summary: 'Print the version', flags: [], start: () => print(`rendergate ${VERSION}`) },
];

async function main(argv: readonly string[]): Promise<number> {
  const wantsHelp = argv[0] === 'help' || argv.some((arg) => arg === '--help' || arg === '-h');
  const [name, ...rest] = argv[0] === 'help' ? argv.slice(1) : argv;
  const command = COMMANDS.find((each) => each.name === (name === '--version' ? 'version' : name));
  if (wantsHelp) return print(command ? commandHelp(command) : generalHelp());
  if (command === undefined) {
    const cause =
      name === undefined || name.startsWith('-')
        ? 'a command must come first'
        : `unknown command ${JSON.stringify(name)}`;
    throw new UsageError(`${cause}; use one of ${COMMANDS.map((each) => each.name).join(', ')}, or --help`);
  }
  const args = parseArguments(rest, command.flags);
  const { operands = [] } = command;
  const extra = args.positionals[operands.length];
  if (extra !== undefined) throw new UsageError(`unexpected argument ${JSON.stringify(extra)}; see --help`);
  return command.start(args);
}

function generalHelp(): string {
  return [
    'rendergate keeps Flux HelmReleases in sync with what their charts look up.',
    `Usage: ${PROGRAM} COMMAND [flags]`,
    ...COMMANDS.map(commandHelp),
  ].join('\n\n');
}

function commandHelp({ name, summary, operands = [], flags }: Command): string {
  return [[PROGRAM, name, ...operands].join(' '), `  ${summary}`, describeFlags(flags)]
    .filter(Boolean)
    .join('\n');
}

function print(text: string): Promise<number> {
  process.stdout.write(`${text}\n`);
  return Promise.resolve(0);
}

function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  return stop.signal;
}

function exitCodeOf(error: unknown): number {
  if (error instanceof UsageError) process.stderr.write(`rendergate: ${oneLine(error.message)}\n`);
  else logBug(createLog('error', 'json'), error);
  return 2;
}

let isOutputLost = false;

/** Open connections would keep the process alive, so it ends itself once its output has left. */
function exit(code: number): void {
  setImmediate(() =>
    process.stdout.write('', () => process.stderr.write('', () => process.exit(isOutputLost ? 2 : code))),
  );
}

// Node's own report of a crash would print the error, and whatever that quotes.
process.on('uncaughtException', (error) => exit(exitCodeOf(error)));
// Node exits 0 when nothing is left to wait for, and a check that never came to its end must not pass.
process.once('beforeExit', () => exit(exitCodeOf(new Error('the command did not end'))));
process.stderr.on('error', () => undefined);
process.stdout.on('error', (error) => {
  // A reader that has gone, such as `head`, is no fault of ours.
  if (codeOf(error) === 'EPIPE' || isOutputLost) return;
  isOutputLost = true;
  process.stderr.write(`rendergate: cannot write to standard output (${codeOf(error) ?? 'failed'})\n`);
});
void main(process.argv.slice(2)).catch(exitCodeOf).then(exit);
