import { Oracle, type Expectation } from './oracle.js';
import type { Scenario, Step } from './scenario.js';

/** Plays a history on the oracle alone, as a controller would that holds whenever it may. */
export class Rehearsal {
  readonly oracle: Oracle;
  last!: Expectation;

  constructor(scenario: Scenario) {
    this.oracle = new Oracle(scenario);
    this.oracle.deploy();
    for (const edit of scenario.unseen ?? []) this.oracle.edit(edit);
    this.react();
    for (const step of scenario.steps) this.play(step);
  }

  play(step: Step): void {
    const { oracle } = this;
    if (step.do === 'approve') {
      this.last = oracle.expect();
      if (this.last.writes) oracle.deploy();
      return;
    }
    if (step.do === 'reconcile') {
      if (oracle.valuesChanged && oracle.renders) oracle.deploy();
    } else if (step.do === 'restart') {
      oracle.restart(step.forget);
      for (const edit of step.meanwhile) oracle.edit(edit);
    } else oracle.edit(step);
    this.react();
  }

  private react(): void {
    this.last = this.oracle.expect();
    if (this.last.force === 'must') this.oracle.deploy();
    else if (this.last.inSync) this.oracle.sawInSync(true);
  }
}
