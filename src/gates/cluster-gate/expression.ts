/** CEL, compiled once and run within limits. The library's own runtime messages quote values, so none is passed on. */
import { Environment, EvaluationError, ParseError, type ParseResult } from '@marcbachmann/cel-js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { oneLine } from '../../domain/text.js';
import { LIMITS } from './limits.js';
import { Meter } from './meter.js';
import type { Overtime } from './overtime.js';
import { describePath, SpecError, type SpecPath } from './spec.js';
import { fieldsUsed, hasSlowCall, loopBodyOffsets } from './syntax.js';

export interface Variables {
  readonly target: object;
  readonly self?: object;
  readonly given?: object;
}

export type Result<T> = { readonly state: 'known'; readonly value: T } | Unknown;

/**
 * Put before the body of each loop. Once the time has run out the bodies are skipped, which unlike an error cannot be
 * swallowed by `||`. The conditional binds loosest, so the body needs no parentheses.
 */
const CHECKPOINT = ' skip_step_() ? dyn(false) : ';

/** The meter of the evaluation under way. Evaluations are synchronous, so there is at most one. */
let running: Meter | undefined;
/** Shared by all gates, as an environment is costly to build. */
let environment: Environment | undefined;

function parse(source: string): ParseResult {
  environment ??= new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
    .registerVariable('target', 'dyn')
    .registerVariable('self', 'dyn')
    .registerVariable('given', 'dyn')
    .registerFunction('skip_step_(): bool', () => running?.step() ?? false, { async: false });
  return environment.parse(source);
}

export class Expression {
  readonly path: SpecPath;
  /** The path, for people. */
  readonly field: string;
  readonly #fields: Readonly<Record<keyof Variables, readonly (string | undefined)[]>>;
  readonly #run: ParseResult;
  readonly #cost: 'linear' | 'loops' | 'unbounded';

  /** Throws a SpecError. `scope` lists the variables that it may use beside `target`. */
  constructor(source: string, path: SpecPath, type: 'bool' | 'list', scope?: 'self' | 'given') {
    const written = parseChecked(source, path, type);
    this.path = path;
    this.field = describePath(path);
    const used = (variable: string): (string | undefined)[] => fieldsUsed(written.ast, variable);
    this.#fields = { target: used('target'), self: used('self'), given: used('given') };
    for (const variable of ['self', 'given'] as const) {
      if (variable !== scope && this.fieldsOf(variable).length > 0) {
        throw new SpecError(
          path,
          `cannot use ${variable}: it sees only target${scope ? ` and ${scope}` : ''}`,
        );
      }
    }
    const offsets = loopBodyOffsets(written.ast);
    const pieces = [0, ...offsets].map((start, index) => source.slice(start, offsets[index]));
    this.#run = offsets.length === 0 ? written : parseChecked(pieces.join(CHECKPOINT), path, type);
    this.#cost = hasSlowCall(written.ast) ? 'unbounded' : offsets.length > 0 ? 'loops' : 'linear';
  }

  /** The fields that it selects from a variable, with undefined for a use of the whole. */
  fieldsOf(variable: keyof Variables): readonly (string | undefined)[] {
    return this.#fields[variable];
  }

  test(variables: Variables, overtime: Overtime): Result<boolean> {
    const result = this.evaluate(variables, overtime);
    if (result.state === 'unknown') return result;
    const { value } = result;
    return typeof value === 'boolean' ? { state: 'known', value } : this.failure('must give true or false');
  }

  evaluate(variables: Variables, overtime: Overtime): Result<unknown> {
    if (this.#cost === 'linear') return this.#attempt(variables);
    const allowance = overtime.allowance(variables.target);
    if (allowance === 0) return this.#overrun();
    // One garbage collection can use up a short allowance, but hardly twice in a row.
    for (let tries = allowance === LIMITS.grantedTime ? 2 : 1; ; tries--) {
      const meter = (running = new Meter(allowance));
      const result = this.#attempt(variables, this.#cost === 'unbounded' ? meter : undefined);
      running = undefined;
      if (meter.exceeded && tries > 1) continue;
      overtime.charge(variables.target, meter.spent, meter.exceeded);
      return meter.exceeded ? this.#overrun() : result;
    }
  }

  failure(cause: string): Unknown {
    return unknown('ExpressionFailed', `${this.field}: ${cause}`);
  }

  #attempt(variables: Variables, watchdog?: Meter): Result<unknown> {
    const job = (): unknown => this.#run(variables);
    try {
      return { state: 'known', value: watchdog ? watchdog.interruptibly(job) : job() };
    } catch (error) {
      return this.failure(describeFailure(error));
    }
  }

  #overrun(): Unknown {
    return unknown('LimitExceeded', `${this.field}: takes too long`);
  }
}

/** No value is at hand yet, so the library's words are safe here. */
function parseChecked(source: string, path: SpecPath, type: 'bool' | 'list'): ParseResult {
  const refuse = ({ summary, range }: Pick<ParseError, 'summary' | 'range'>): SpecError =>
    new SpecError(path, `${excerpt(summary)}${range ? ` (at character ${range.start + 1})` : ''}`);
  let parsed: ParseResult;
  try {
    parsed = parse(source);
  } catch (error) {
    throw refuse(error instanceof ParseError ? error : { summary: 'cannot be parsed' });
  }
  const { valid, error, type: found = 'dyn' } = parsed.check();
  if (!valid) throw refuse({ summary: error?.summary ?? 'cannot be checked', range: error?.range });
  if (found !== 'dyn' && !found.startsWith(type))
    throw new SpecError(path, `must give a ${type}, not ${found}`);
  return parsed;
}

/** The class of the error, and the author's own text at which it arose. */
function describeFailure(error: unknown): string {
  if (!(error instanceof EvaluationError)) return 'cannot be evaluated';
  const { node, code } = error;
  const place = node?.input.slice(node.start, node.end).replaceAll(CHECKPOINT, '');
  return `${code.replaceAll('_', ' ')}${place === undefined ? '' : ` at \`${excerpt(place)}\``}`;
}

function excerpt(text: string): string {
  return oneLine(text.replace(/\s+/g, ' ').trim(), 160);
}
