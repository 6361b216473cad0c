/** Cuts a failing scenario down until nothing more can go. */
import { Oracle } from './oracle.js';
import type { Failure } from './play.js';
import { Rehearsal } from './rehearsal.js';
import { idiomOf, isMember, namedInputs, type Scenario } from './scenario.js';

export interface Failing {
  scenario: Scenario;
  failure: Failure;
}

/**
 * `attempt` plays a scenario, which takes seconds, while asking the oracle is free. So this first guesses: it cuts
 * all that the oracle's last verdict does not need, with every idiom and then with as few as may be. Then it tries
 * each single cut for real.
 */
export async function shrink(
  start: Failing,
  attempt: (scenario: Scenario) => Promise<Failure | undefined>,
): Promise<Failing> {
  let best = untilFailure(start);
  const tried = new Set([JSON.stringify(best.scenario)]);
  const improves = async (scenario: Scenario) => {
    if (tried.has(JSON.stringify(scenario))) return false;
    tried.add(JSON.stringify(scenario));
    const failure = await attempt(scenario);
    if (!failure || kindOf(failure) !== kindOf(start.failure)) return false;
    best = untilFailure({ scenario, failure });
    return true;
  };

  if (!(await improves(guess(best.scenario, cuts)))) await improves(guess(best.scenario, cutsOfHistory));
  for (let isSmaller = true; isSmaller;) {
    isSmaller = false;
    for (const cut of plausible(best.scenario, cuts)) if ((isSmaller = await improves(cut))) break;
  }
  return best;
}

/** What two failures share if they are likely to be the same fault. */
export function kindOf({ property, what }: Failure): string {
  const isDifference = what.startsWith('the upgrade differs');
  const text = isDifference
    ? what.split(';')[0]!.replace(/\/\S+|\S+(?= changed,| is in the plan)/g, '')
    : what.replace(/ \(.*/s, '');
  return `${property} ${text}`;
}

function untilFailure({ scenario, failure }: Failing): Failing {
  return { scenario: { ...scenario, steps: scenario.steps.slice(0, failure.steps) }, failure };
}

function guess(scenario: Scenario, cutsOf: typeof cuts): Scenario {
  const [cut] = plausible(scenario, cutsOf);
  return cut ? guess(cut, cutsOf) : scenario;
}

/** The cuts that still install, and of whose last step the oracle says the same. */
function plausible(scenario: Scenario, cutsOf: typeof cuts): Scenario[] {
  const verdict = (of: Scenario) => {
    const { force, why } = new Rehearsal(of).last;
    return `${force} ${why}`;
  };
  const wanted = verdict(scenario);
  return [...cutsOf(scenario)].filter((cut) => new Oracle(cut).renders && verdict(cut) === wanted);
}

const without = <T>(items: readonly T[], index: number) => items.filter((_, at) => at !== index);
const omit = <T>(map: Record<string, T>, key: string) =>
  Object.fromEntries(Object.entries(map).filter(([other]) => other !== key));

function* cutsOfHistory(scenario: Scenario): Generator<Scenario> {
  const { steps, unseen } = scenario;
  if (unseen) yield { ...scenario, unseen: undefined };
  // The start of the history goes, and the release is installed with the inputs that it led to.
  for (let count = steps.length - 1; count > 0; count--) {
    const { inputs } = new Rehearsal({ ...scenario, steps: steps.slice(0, count) }).oracle.world;
    yield { ...scenario, inputs, unseen: undefined, steps: steps.slice(count) };
  }
  for (const [index, step] of steps.entries()) {
    if (index < steps.length - 1) yield { ...scenario, steps: without(steps, index) };
    if (step.do !== 'restart' || step.meanwhile.length === 0) continue;
    yield { ...scenario, steps: steps.flatMap((each) => (each === step ? step.meanwhile : each)) };
    for (const at of step.meanwhile.keys()) {
      yield {
        ...scenario,
        steps: steps.map((each) =>
          each === step ? { ...step, meanwhile: without(step.meanwhile, at) } : each,
        ),
      };
    }
  }
}

function* cuts(scenario: Scenario): Generator<Scenario> {
  const { idioms, settings = {}, inputs } = scenario;
  yield* cutsOfHistory(scenario);
  for (const index of idioms.keys())
    yield withoutUnreadInputs({ ...scenario, idioms: without(idioms, index) });
  for (const key of Object.keys(settings)) yield { ...scenario, settings: omit({ ...settings }, key) };
  for (const id of Object.keys(inputs)) yield { ...scenario, inputs: omit(inputs, id) };
}

function withoutUnreadInputs(scenario: Scenario): Scenario {
  const isRead = (id: string) =>
    isMember(id) ? idiomOf(scenario, 'list') : namedInputs(scenario).includes(id);
  return {
    ...scenario,
    inputs: Object.fromEntries(Object.entries(scenario.inputs).filter(([id]) => isRead(id))),
  };
}
