import { parseArgs } from 'node:util';
import { UsageError } from '../domain/usage-error.js';

export interface Flag<T> {
  readonly name: string;
  readonly short?: string;
  /** Stands for the value in the help. A flag without one is a switch. */
  readonly placeholder?: string;
  readonly fallback: string;
  readonly help: string;
  /** Says what the value should have been, for the error. */
  readonly expects: string;
  /** Returns undefined for a bad value. */
  readonly parse: (text: string) => { readonly value: T } | undefined;
  /** The value may hold a token, so an error must not repeat it. */
  readonly sensitive?: boolean;
  /** An empty value, as an unset shell variable gives, is refused and not taken for a flag that was left out. */
  readonly needsValue?: boolean;
}

export interface Arguments {
  readonly positionals: readonly string[];
  readonly get: <T>(flag: Flag<T>) => T;
  /** Every value of a flag that may be repeated, in order. Empty if it was not given. */
  readonly all: <T>(flag: Flag<T>) => T[];
}

/** Takes `--flag=value` and `--flag value`. As in Go, a switch takes a value only after `=`, and the last one wins. */
export function parseArguments(args: readonly string[], flags: readonly Flag<unknown>[]): Arguments {
  const options = Object.fromEntries(
    flags.map(({ name, short, placeholder }) => [
      name,
      { type: placeholder ? 'string' : 'boolean', ...(short && { short }) } as const,
    ]),
  );
  const { tokens, positionals } = parseArgs({ args: [...args], options, strict: false, tokens: true });
  const given = new Map<string, string[]>();
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const flag = flags.find(({ name }) => name === token.name);
    if (flag === undefined) throw new UsageError(`unknown flag ${token.rawName}; see --help`);
    const swallowedFlag = token.inlineValue === false && /^-./.test(token.value) && !/^-\d/.test(token.value);
    if (flag.placeholder && (token.value === undefined || swallowedFlag))
      throw new UsageError(`--${flag.name} needs ${flag.expects}`);
    // `-o=json` leaves the sign in the value.
    const value = token.rawName.startsWith('--') ? token.value : token.value?.replace(/^=/, '');
    if (flag.needsValue && value === '') throw new UsageError(`--${flag.name} needs ${flag.expects}`);
    given.set(flag.name, [...(given.get(flag.name) ?? []), value ?? 'true']);
  }

  const get = <T>(flag: Flag<T>): T => valueOf(flag, given.get(flag.name)?.at(-1) ?? flag.fallback);
  const all = <T>(flag: Flag<T>): T[] => (given.get(flag.name) ?? []).map((text) => valueOf(flag, text));
  flags.forEach(get);
  return { positionals, get, all };
}

function valueOf<T>({ name, parse, expects, sensitive }: Flag<T>, text: string): T {
  const parsed = parse(text);
  if (parsed) return parsed.value;
  throw new UsageError(`--${name}: expected ${expects}${sensitive ? '' : `, got ${JSON.stringify(text)}`}`);
}

export function describeFlags(flags: readonly Flag<unknown>[]): string {
  return flags
    .map(({ name, short, placeholder, fallback, help }) => {
      const usage = `${short ? `-${short},` : '   '} --${name}${placeholder ? `=${placeholder}` : ''}`;
      return `  ${usage.padEnd(42)} ${help}${fallback === '' || fallback === 'false' ? '' : ` (default ${fallback})`}`;
    })
    .join('\n');
}
