/** Stops a synchronous computation that runs too long. The CEL library has no budget of its own. */
import { createContext, Script, type Context } from 'node:vm';
import { field } from '../../domain/json.js';

/** Processor time, which does not pass while the process is throttled or waits for a core. */
function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const STEPS_PER_CLOCK_READ = 16;
const callJob = new Script('job()');
/** Made on first use and then shared, as a context costs memory. It keeps nothing between calls. */
let sandbox: Context | undefined;

/** Measures one evaluation. */
export class Meter {
  /** Whether the time ran out. The evaluation's result is then meaningless. */
  exceeded = false;
  #steps = 0;
  readonly #start = processorMs();

  constructor(readonly allowance: number) {}

  get spent(): number {
    return processorMs() - this.#start;
  }

  /** Counts a step of a loop, and says whether to skip it. */
  step(): boolean {
    this.exceeded ||= ++this.#steps % STEPS_PER_CLOCK_READ === 0 && this.spent > this.allowance;
    return this.exceeded;
  }

  /** Runs a job that may hang between steps. It starts a watchdog thread, which costs far more than most jobs. */
  interruptibly(job: () => unknown): unknown {
    sandbox ??= createContext();
    // The watchdog goes by the wall clock, so a job that got too little of the processor is run again.
    while (this.spent < this.allowance) {
      sandbox.job = job;
      try {
        return callJob.runInContext(sandbox, {
          timeout: Math.ceil(Math.max(1, this.allowance - this.spent)),
        });
      } catch (error) {
        if (field(error, 'code') !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      } finally {
        sandbox.job = undefined;
      }
    }
    this.exceeded = true;
    return undefined;
  }
}
