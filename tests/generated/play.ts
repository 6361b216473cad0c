/** Plays one scenario against the controller, and checks the properties after every step. */
import { EVENT, type Json } from '../support/api.js';
import { sleep } from '../support/eventually.js';
import type { Bed } from './bed.js';
import { differencesFromPlan } from './compare.js';
import { Oracle, type Expectation } from './oracle.js';
import { Release } from './release.js';
import type { Edit, Scenario, Step } from './scenario.js';

export const PROPERTIES = {
  1: 'What the upgrade changed equals the plan',
  2: 'No force follows a loss that matters, or does other harm',
  3: 'Every harmless change is forced, and an untouched release never is',
  4: 'With the record deleted and the controller restarted before each step, nothing is forced that is otherwise held for a loss',
};

export interface Failure {
  property: keyof typeof PROPERTIES;
  what: string;
  /** How many steps of the history lead to it. */
  steps: number;
  /** The ReleaseTrace's status, and the end of the controller's log. */
  record: Json;
  log: string[];
}

export interface Result {
  /** How often each thing happened: `steps`, `forces`, `holds`, and each verdict of the oracle with its outcome. */
  counts: Record<string, number>;
  failure?: Failure;
  /** What came of the first look, and of each step. */
  outcomes: Outcome[];
}

type Outcome = 'forced' | 'held for a loss' | 'other';
const LOSSES = ['FallBack', 'Remove', 'InputSettling'];

/** The controller may put off a look at an input that it takes for noise for a minute. */
const DEADLINE_MS = 100_000;
/** How long to wait for a trace that need not come. After an edit of an input it nearly always does, and else seldom. */
const QUIET_MS = { likely: 10_000, unlikely: 2_000 };
/** From the end of a trace until its verdict is in the ReleaseTrace, if that is to change. */
const RECORDING_MS = 700;
const UNDER_WAY = ['Syncing', 'Tracing', 'ForceDue', 'Forcing', 'Queued', 'TargetBusy', 'RequestPending'];

class Violation extends Error {
  constructor(
    readonly property: Failure['property'],
    what: string,
  ) {
    super(what);
  }
}

/** A force that was allowed came so late that it met the next step. Nothing more can be said of this history. */
class Overtaken extends Error {}

/** With the `outcomes` of an ordinary play, each edit is made while the controller is down and the record is gone. */
export function play(bed: Bed, scenario: Scenario, outcomes?: Outcome[]): Promise<Result> {
  return bed.withNamespace((namespace) => new Player(bed, scenario, namespace, outcomes).run());
}

class Player {
  private readonly release: Release;
  private readonly oracle: Oracle;
  private readonly counts: Result['counts'] = {};
  private readonly outcomes: Outcome[] = [];
  private steps = 0;
  private expected: Expectation = { force: 'never', why: 'nothing has changed', inSync: true };
  private handledToken?: string;

  constructor(
    private readonly bed: Bed,
    private readonly scenario: Scenario,
    namespace: string,
    private readonly ordinary?: Outcome[],
  ) {
    this.release = new Release(bed, scenario, namespace);
    this.oracle = new Oracle(scenario);
  }

  async run(): Promise<Result> {
    const { release, counts, outcomes } = this;
    try {
      await this.playAll();
      return { counts, outcomes };
    } catch (error) {
      if (error instanceof Overtaken)
        return { counts: { ...counts, 'histories cut short by a late force': 1 }, outcomes };
      if (!(error instanceof Violation)) throw error;
      const { property, message: what } = error;
      const log = this.bed.logOf(release.ref).slice(-15);
      return { counts, outcomes, failure: { property, what, steps: this.steps, record: this.record, log } };
    } finally {
      await release.remove();
    }
  }

  private get record(): Json {
    return this.bed.recordOf(this.release.ref) ?? {};
  }

  private get isForced(): boolean {
    return this.release.forceToken !== this.handledToken;
  }

  private async playAll(): Promise<void> {
    const { release, oracle, scenario } = this;
    await release.install();
    oracle.deploy();
    await this.edit(scenario.unseen ?? []);
    await this.observe(() => release.startTracing());
    for (const step of scenario.steps) {
      if (this.isForced) await this.onForce();
      if (this.ordinary && !(await this.keepsUp(this.ordinary[this.steps]))) return;
      this.steps++;
      const isEdit = !['approve', 'reconcile', 'restart'].includes(step.do);
      const forgetful: Step = {
        do: 'restart',
        forget: true,
        meanwhile: isEdit ? [step as Edit] : (step as Json).meanwhile,
      };
      const applied = await this.step(this.ordinary && forgetful.meanwhile ? forgetful : step);
      this.count(applied ? 'steps' : 'steps that did not apply');
    }
    if (this.isForced) await this.onForce();
    const events = await this.bed.api.list(EVENT, {
      namespace: release.ref.metadata.namespace,
      fieldSelector: 'reason=PlanMismatch',
    });
    if (events.length > 0) throw new Violation(1, `a PlanMismatch was reported: ${events[0]!.message}`);
  }

  /** Approves what only the ordinary play has forced. Tells whether the two are still at the same state. */
  private async keepsUp(ordinary: Outcome | undefined): Promise<boolean> {
    if (ordinary === 'forced' && this.outcomes[this.steps] !== 'forced') await this.approve();
    return (ordinary === 'forced') === (this.outcomes[this.steps] === 'forced');
  }

  /** Tells whether the step applied. */
  private async step(step: Step): Promise<boolean> {
    const { release, oracle } = this;
    switch (step.do) {
      case 'approve':
        return this.approve();
      case 'reconcile': {
        if (!oracle.valuesChanged || !oracle.renders) return false;
        await this.observe(async () => {
          const failure = await release.reconcile(`step ${this.steps}`);
          if (failure) throw new Error(`Flux failed to upgrade the generated chart: ${failure}`);
          oracle.deploy();
        });
        return true;
      }
      case 'restart':
        this.count('restarts');
        await this.observe(() =>
          this.bed.restart(async () => {
            oracle.restart(step.forget);
            // A force that came while this waited for the restart was planned without these edits.
            await release.refresh();
            if (this.isForced) return;
            if (step.forget) await release.deleteRecord();
            await this.edit(step.meanwhile);
          }),
        );
        return true;
      default:
        if (!oracle.edit(step)) return false;
        await this.observe(
          () => release.edit(step),
          step.do === 'set' || step.do === 'delete' ? 'likely' : 'unlikely',
        );
        return true;
    }
  }

  private async edit(edits: Edit[]): Promise<void> {
    for (const edit of edits) if (this.oracle.edit(edit)) await this.release.edit(edit);
  }

  /** Does something, waits for what the controller makes of it, and holds that against the oracle. */
  private async observe(
    action: () => Promise<void>,
    trace: keyof typeof QUIET_MS = 'unlikely',
  ): Promise<void> {
    const { release, oracle } = this;
    const [earlier, recorded, start] = [this.expected, this.record, Date.now()];
    await action();
    const done = Date.now();
    const expected = (this.expected = oracle.expect());

    let tracedAt: number | undefined;
    const hasNewVerdict = () =>
      ['planId', 'standing', 'revision'].some((field) => this.record[field] !== recorded[field]);
    const hasConcluded = () => {
      if (tracedAt === undefined && this.bed.tracedSince(release.ref, start)) tracedAt = Date.now();
      const { reason, planId, revision } = this.record;
      if (this.bed.isTracing(release.ref)) return false;
      if (revision !== release.revision || UNDER_WAY.includes(reason)) return false;
      if (expected.inSync !== undefined && expected.inSync !== (reason === 'Satisfied')) return false;
      if (expected.force === 'must') return hasNewVerdict() && planId !== undefined;
      if (expected.writes && (!planId || (expected.writes !== earlier.writes && planId === recorded.planId)))
        return false;
      return (
        hasNewVerdict() ||
        Date.now() > (tracedAt === undefined ? done + QUIET_MS[trace] : tracedAt + RECORDING_MS)
      );
    };
    const hasEnded = await this.waitFor(() => this.isForced || hasConcluded());

    if (this.isForced) {
      const isLate = Date.parse(release.forceToken!) < start;
      if (isLate && earlier.force === 'may') throw new Overtaken();
      if (isLate) this.expected = earlier;
      return this.onForce();
    }
    if (expected.force === 'must')
      throw new Violation(3, `not forced, though ${expected.why}: ${this.verdict()}`);
    if (!hasEnded) {
      const wanted = expected.inSync ? 'in sync' : expected.writes ? 'held with a new plan' : 'concluded';
      throw new Violation(3, `not ${wanted}, though ${expected.why}: ${this.verdict()}`);
    }
    const isInSync = this.record.reason === 'Satisfied';
    if (isInSync) oracle.sawInSync(tracedAt !== undefined || hasNewVerdict());
    else this.count('holds');
    const { reason, plan } = this.record;
    const isLoss = [reason, ...(plan?.holds ?? []).map(({ code }: Json) => code)].some((word) =>
      LOSSES.includes(word),
    );
    this.outcomes[this.steps] = isLoss ? 'held for a loss' : 'other';
    this.count(
      `${expected.force}: ${expected.why} -> ${isInSync ? 'in sync' : (this.record.hold ?? this.record.reason)}`,
    );
  }

  /** Harmful plans must be exact too, and only an approval gets them run. */
  private async approve(): Promise<boolean> {
    if (!this.oracle.expect().writes) return false;
    let approved: string | undefined;
    const isForced = await this.waitFor(async () => {
      const { planId } = this.record;
      if (!this.isForced && planId && planId !== approved) await this.release.approve((approved = planId));
      return this.isForced;
    });
    if (!isForced) throw new Violation(1, `an approved plan was not forced: ${this.verdict()}`);
    this.count('approved forces');
    await this.upgrade();
    await this.release.approve(null);
    return true;
  }

  private async onForce(): Promise<void> {
    const { force, why, inSync } = this.expected;
    if (this.ordinary?.[this.steps] === 'held for a loss')
      throw new Violation(4, 'forced without a record, and held for a loss with one');
    if (force === 'never') {
      await this.waitFor(() => this.record.reason === 'Forcing', QUIET_MS.unlikely);
      throw new Violation(inSync ? 3 : 2, `forced, though ${why}`);
    }
    this.count(`${force}: ${why} -> forced`);
    await this.upgrade();
  }

  /** Lets Flux run the force that is waiting, and compares the result with the plan. */
  private async upgrade(): Promise<void> {
    const { release, oracle } = this;
    this.count('forces');
    this.outcomes[this.steps] = 'forced';
    this.handledToken = release.forceToken;
    const hasPlan = await this.waitFor(() => {
      const { planId, revision, forces: [force] = [] } = this.record;
      return (
        revision === release.revision && planId !== undefined && force?.planId === planId && !force.outcome
      );
    });
    if (!hasPlan)
      throw new Violation(1, `the ReleaseTrace does not show the plan that was forced: ${this.verdict()}`);

    const [{ plan }, revision, before] = [this.record, release.revision, await release.snapshot()];
    const failure = await release.reconcile();
    if (failure) throw new Violation(1, `the upgrade failed: ${failure}`);
    if (release.revision !== revision + 1)
      throw new Violation(1, `the force led to revision ${release.revision} from ${revision}`);
    const differences = differencesFromPlan(plan, before, await release.snapshot());
    if (differences.length > 0)
      throw new Violation(1, `the upgrade differs from its plan: ${differences.join('; ')}`);

    oracle.deploy();
    this.expected = oracle.expect();
    const isRepaired = () => {
      const { reason, revision: recorded, forces } = this.record;
      return reason === 'Satisfied' && recorded === release.revision && forces[0].outcome === 'repaired';
    };
    await this.waitFor(() => this.isForced || isRepaired());
    if (this.isForced) throw new Violation(3, 'forced again, though nothing has changed since the upgrade');
    if (!isRepaired()) throw new Violation(3, `not repaired by its upgrade: ${this.verdict()}`);
  }

  /** The conditions read only what watches have brought, so asking often is cheap. */
  private async waitFor(condition: () => boolean | Promise<boolean>, ms = DEADLINE_MS): Promise<boolean> {
    const start = Date.now();
    let deadline = start + ms;
    while (!(await condition())) {
      // On a busy machine, a trace can wait long for its turn.
      if (this.bed.isTracing(this.release.ref)) deadline = Math.min(Date.now() + ms, start + 6 * ms);
      if (Date.now() > deadline) return false;
      await sleep(100);
    }
    return true;
  }

  private verdict(): string {
    const { hold, reason, message } = this.record;
    return `${hold ?? reason} (${message})`;
  }

  private count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }
}
