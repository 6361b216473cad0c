import { describe, expect, test } from '@jest/globals';
import { confirmSpentMark } from '../../../../src/domain/force/confirm.js';
import { isLeftFailing } from '../../../../src/domain/force/left-failing.js';
import { Rollouts } from '../../../../src/domain/force/rollouts.js';
import { holdOf } from '../../../../src/domain/trace/harms.js';
import { APPROVE_ANNOTATION, SPENT_ANNOTATION } from '../../../../src/domain/force/approval.js';
import { Announcer } from '../../../../src/telemetry/announcer.js';
import { summarize } from '../../../../src/report/summary.js';
import type { Json } from '../../../support/api.js';
import { condition, READY } from '../../releases.js';
import { B, input, lacks, Machine, MINUTE, POLICY, SATISFIED, stale, TRACED, UNKNOWN } from './machine.js';

const traced = (gate: Json = {}, policy = POLICY) =>
  Object.assign(new Machine(policy), { gate: { ...TRACED, ...gate } });
const held = (...codes: string[]) =>
  stale({ holds: codes.map((code) => ({ ...holdOf({ code }), message: `no ${code}` })) });
const approve = (id?: string) => ({ annotations: { [APPROVE_ANNOTATION]: id } });
const FAILING = { status: { conditions: [condition('Ready', 'False', 'UpgradeFailed')] } };
const CLOSED = { nextWindow: (now: number) => now + 60 * MINUTE };

function told(machine: Machine): Json[] {
  const notices: Json[] = [];
  const announcer = new Announcer(
    () => undefined,
    (notice) => notices.push(notice),
  );
  for (const news of machine.news) announcer.tell(news);
  return notices;
}

describe('the outcome of a traced force', () => {
  const upgraded = () => {
    const machine = traced().report(stale()).force().report(UNKNOWN);
    return machine.change({
      status: { lastHandledReconcileAt: machine.ledger.token, history: [{ version: 2 }] },
    });
  };
  test.each([
    ['in sync', SATISFIED, 'repaired'],
    ['stale again for a new cause', stale({}, '2'), 'repaired'],
    ['left stale by the upgrade itself', stale({ leftover: true }), 'futile'],
    ['still without what `expect` asks for', { ...stale({}, '2'), expected: lacks().missing }, 'futile'],
  ])('whose revision is %s', (_, verdict, outcome) => {
    expect(upgraded().report(verdict).finishJobs().ledger.end.outcome).toBe(outcome);
  });

  test('is not repaired by a new plan without a new revision', () => {
    expect(traced().report(stale()).force().report(stale({}, '2')).end('swallow').ledger.end.outcome).toBe(
      'swallowed',
    );
  });

  test.each([
    ['fail', 'failed'],
    ['swallow', 'swallowed'],
  ])('is not repaired on a failing release merely because nothing differs (%s)', (how, outcome) => {
    expect(
      traced().report(stale()).force().report(SATISFIED).change(FAILING).end(how).ledger.end.outcome,
    ).toBe(outcome);
  });

  test("leaves the release failing, with Flux's reason, until it is Ready and in sync", () => {
    const machine = traced().report(stale()).force().change(FAILING).end('fail').restart();
    expect(machine.status).toMatchObject({ notReady: 'UpgradeFailed', lastForce: { leftFailing: true } });
    expect(machine.change({ status: { conditions: [READY] } }).status.lastForce.leftFailing).toBe(true);
    expect(machine.report(SATISFIED).status.lastForce.leftFailing).toBeUndefined();
  });
});

describe('with driftDetection.mode: warn, a force', () => {
  const restore = stale({ deletedDrift: lacks().missing });
  const drifted = (status: string, ready = READY) => ({
    conditions: [ready, condition('Drifted', status, 'Any')],
  });
  const inventory = { inventory: { entries: [{ id: '_x__ConfigMap' }] } };
  test.each([
    ['is held for a deleted object', restore, {}, {}, 'DriftDetectionWarns'],
    ['is held for an expected object of the inventory', lacks(), inventory, {}, 'DriftDetectionWarns'],
    ['is held if Flux reports drift', stale(), drifted('True'), {}, 'DriftDetectionWarns'],
    ['is sent for a changed input', stale(), drifted('False'), {}, 'force'],
    ['is sent for an object that was never rendered', lacks('y'), inventory, {}, 'force'],
    ['is sent for a failed release', restore, drifted('True', FAILING.status.conditions[0]), {}, 'force'],
    ['is sent if whole objects are ignored', lacks(), inventory, { ignore: [{ paths: [''] }] }, 'force'],
    ['is sent once the mode is changed', restore, drifted('True'), { mode: 'enabled' }, 'force'],
  ])('%s', (_, verdict, status, settings, reason) => {
    const machine = traced().change({ status });
    machine.target.spec.driftDetection = { mode: 'warn', ...settings };
    expect(machine.report(verdict).reason).toBe(reason);
  });
});

describe('saying why', () => {
  test('a force names its cause and what restarts, and the next leader still knows the cause', () => {
    const verdict = stale({ restarts: [{ kind: 'Deployment', name: 'api' }] });
    const machine = traced().report(verdict).force().restart().report(SATISFIED).end('upgrade');
    expect(told(machine).map(({ message, resolves }) => [message, resolves])).toEqual([
      [
        'Forced a reconcile because ConfigMap/shared/input changed (plan plan-1); stale: ConfigMap/x; restarts: Deployment/api',
        false,
      ],
      [expect.stringMatching(/repaired.*because ConfigMap\/shared\/input changed$/), true],
    ]);
  });

  test.each([
    [{}, 'an input changed before rendergate looked'],
    [
      { changes: [{ apiGroup: '', kind: 'Service', name: 'web', action: 'Restore' }] },
      'Service/web was deleted',
    ],
  ])('a cause that a restart has lost (%#)', (fields, because) => {
    expect(
      traced()
        .report(stale({ causes: undefined, ...fields }))
        .force().ledger.plan.because,
    ).toBe(because);
  });

  test('a held plan shows its input, every hold, and the command that approves it', () => {
    const machine = traced().report(held('Remove', 'ChartChanged'));
    expect(machine.status).toMatchObject({
      reason: 'Remove',
      cause: 'ConfigMap/shared/input changed',
      holds: [{ code: 'Remove' }, { code: 'ChartChanged' }],
      command: 'rendergate approve apps/web --plan=plan-1',
    });
    expect(told(machine)[0].message).toMatch(/input changed.*stale: ConfigMap\/x.*no ChartChanged$/);
  });

  test('a plan of any size makes a small status', () => {
    const many = (item: Json) => Array(5000).fill(item);
    const ref = { kind: 'Job', name: 'n'.repeat(253), events: ['test'], change: 'changed', version: '1' };
    const holds = many({ code: 'Remove', paths: [], message: 'm'.repeat(9000) });
    const verdict = stale({
      causes: [ref, ref],
      restarts: many(ref),
      hooks: many(ref),
      notes: many('n'.repeat(9000)),
      holds,
    });
    expect(JSON.stringify(summarize(traced().report(verdict).status)).length).toBeLessThan(30_000);
  });

  test.each([
    ['an Observe gate', { mode: 'Observe' }, lacks()],
    ['a held plan', {}, held('Remove')],
  ])('%s offers no force for a suspended release', (_, gate, verdict) => {
    const machine = traced(gate);
    machine.target.spec.suspend = true;
    expect(machine.report(verdict).status).toMatchObject({
      message: expect.stringContaining('Suspended'),
      command: 'flux resume helmrelease web -n apps',
    });
  });
});

describe('an approval', () => {
  test.each([
    ['the holds of its plan', {}, held('Remove', 'ChartChanged'), 'Remove'],
    ['mode Approve', { mode: 'Approve' }, stale(), 'AwaitingApproval'],
    ['a window', CLOSED, stale(), 'OutsideWindow'],
    ['the wait for a list', {}, stale({ settlesAt: Date.parse('2027-01-01') }), 'InputSettling'],
  ])('lifts %s', (_, gate, verdict, reason) => {
    const machine = traced(gate).report(verdict);
    expect(machine.status.reason).toBe(reason);
    expect(machine.change(approve('plan-1')).force().status).toMatchObject({
      reason: 'Forcing',
      lastForce: { approved: true, planId: 'plan-1' },
    });
  });

  test.each([
    ['WouldFail', 'WouldFail'],
    ['KindNotServed', 'KindNotServed'],
    ['ObjectTerminating', 'ObjectTerminating'],
  ])('never lifts %s, wherever it is among the holds', (code, reason) => {
    const machine = traced().report(held('Remove', code)).change(approve('plan-1'));
    expect([machine.last.next, machine.status.reason, machine.status.command]).toEqual([
      {},
      reason,
      undefined,
    ]);
    expect(machine.status.approval).toContain(`does not lift ${reason}`);
  });

  test.each([
    ['a pause', () => traced().change({ annotations: { 'rendergate.dev/pause': 'true' } }), 'Paused'],
    ['--observe', () => traced({}, { ...POLICY, observe: true }), 'Observing'],
    ['mode Observe', () => traced({ mode: 'Observe' }), 'Observing'],
    ['an obstacle', () => traced().change({ metadata: { deletionTimestamp: 'now' } }), 'TargetDeleting'],
  ])('never lifts %s', (_, start, reason) => {
    const machine = start().change(approve('plan-1')).report(stale());
    expect([machine.last.next.job, machine.status.reason]).toEqual([undefined, reason]);
  });

  test.each([[stale({}, '2')], [SATISFIED]])(
    'that matches no plan does nothing, and the status says so (%#)',
    (verdict) => {
      const machine = traced({ mode: 'Approve' }).change(approve('plan-1')).report(verdict);
      expect([machine.last.next, machine.status.approval]).toEqual([
        { job: 'approval' },
        expect.stringContaining('matches no plan'),
      ]);
    },
  );

  describe('that has matched nothing for a full trace', () => {
    const markOf = (machine: Machine, live: Json = {}) =>
      confirmSpentMark(machine.last.state, { ...machine.live(), ...live }, POLICY, machine.now);
    const late = (policy = POLICY, gate = {}) =>
      traced({ mode: 'Approve', ...gate }, policy)
        .change(approve('plan-1'))
        .report(SATISFIED);
    const spent = () => {
      const machine = late();
      return machine.change(markOf(machine));
    };

    test('lifts no later hold, on a release that was never forced and after a restart', () => {
      const machine = spent().restart().report(stale());
      expect([machine.ledger, machine.last.next, machine.status.reason]).toEqual([
        undefined,
        {},
        'AwaitingApproval',
      ]);
      expect(machine.status.approve).toBe('rendergate approve apps/web --plan=plan-1');
      expect(machine.change({ annotations: { [SPENT_ANNOTATION]: undefined } }).reason).toBe('force');
    });

    test.each([undefined, 'plan-2'])('loses its mark when the annotation becomes %s', (next) => {
      const machine = spent().report(stale({}, '2')).change(approve(next));
      expect(markOf(machine).annotations).toEqual({ [SPENT_ANNOTATION]: null });
    });

    test.each([stale(), UNKNOWN])('is not spent if live reads are ahead of the watches (%#)', (verdict) => {
      const machine = late();
      expect(markOf(machine, { verdicts: [{ gate: machine.gate, verdict }] })).toBeUndefined();
    });

    test.each([
      ['the release is being traced', () => late().report(UNKNOWN)],
      [
        "another gate's plan matches",
        () =>
          late()
            .report(stale(), { ...B, traces: true })
            .change({ annotations: { 'rendergate.dev/pause': 'true' } }),
      ],
      [
        'a gate has yet to report',
        () =>
          new Machine(POLICY, new Rollouts(() => false)).change(approve('plan-1')).report(SATISFIED, TRACED),
      ],
      ['the controller only observes', () => late({ ...POLICY, observe: true })],
      ["the gate's mode is Observe", () => late(POLICY, { mode: 'Observe' })],
    ])('is not marked while %s', (_, start) => {
      expect(start().last.next.job).toBeUndefined();
    });
  });

  test('is not honoured if live reads find another plan', () => {
    const machine = traced({ mode: 'Approve' }).change(approve('plan-1')).report(stale());
    expect(machine.confirm({ verdicts: [{ gate: machine.gate, verdict: stale({}, '2') }] })).toHaveProperty(
      'refusal',
    );
  });

  test("is good for one force, even after another gate's, until it is removed and set again", () => {
    const machine = traced({ mode: 'Approve' }).change(approve('plan-1')).report(stale()).force().end('fail');
    machine
      .report(lacks('y'), B)
      .force()
      .report(SATISFIED, B)
      .end('upgrade')
      .pass(600 * MINUTE)
      .restart();
    expect(machine.status).toMatchObject({
      reason: 'AwaitingApproval',
      approval: expect.stringContaining('already been used'),
    });
    expect(machine.change(approve()).finishJobs().restart().change(approve('plan-1')).reason).toBe('force');
  });

  test('that is awaited opens no incident', () => {
    expect(told(traced({ mode: 'Approve' }).report(stale()))).toMatchObject([
      { warning: false, resolves: false },
    ]);
  });
});

describe('a wait of one gate', () => {
  test('for a list to settle ends by itself, and is no Event', () => {
    const machine = traced();
    machine.report(stale({ settlesAt: machine.now + 5 * MINUTE }));
    expect([machine.reason, machine.last.next, told(machine)]).toEqual([
      'InputSettling',
      { wakeAt: machine.now + 5 * MINUTE },
      [],
    ]);
    expect(machine.pass(5 * MINUTE).reason).toBe('force');
  });

  test("for a window stops no other gate's force, and is not counted in it", () => {
    const machine = traced(CLOSED).report(stale()).report(lacks('y'), B);
    expect(machine.status).toMatchObject({
      reason: 'OutsideWindow',
      nextAttempt: '2026-01-01T01:00:00.000Z',
    });
    expect([...machine.force().ledger.missing.keys()]).toEqual(['b']);
  });
});

test('the live confirmation refuses a force in a Namespace that has just been paused', () => {
  const machine = traced().report(stale());
  const pausedNamespaces = [{ metadata: { name: 'apps', annotations: { 'rendergate.dev/pause': 'true' } } }];
  const { refusal } = machine.confirm({
    verdicts: [{ gate: machine.gate, verdict: stale(), pausedNamespaces }],
  });
  expect(refusal.cause).toMatchObject({
    reason: 'Paused',
    command: 'rendergate resume -n apps',
  });
});

describe('a way out', () => {
  test.each(['WorkloadUnready', 'ReleaseFailed'])('%s keeps its plan, and an approval lifts it', (reason) => {
    const machine = traced().report(stale({ blocker: { reason, message: 'why' } }));
    expect(machine.status).toMatchObject({
      reason,
      planId: 'plan-1',
      approve: expect.stringContaining('plan-1'),
    });
    expect(machine.change(approve('plan-1')).reason).toBe('force');
  });

  test('a failed force that leaves the release Ready and stale is failing until that is in sync', () => {
    const machine = traced().report(stale()).force().end('fail').restart();
    expect(isLeftFailing(machine.last.state)).toBe(true);
    expect(isLeftFailing(machine.report(SATISFIED).last.state)).toBe(false);
  });

  test('no approval is offered for an edited object under driftDetection: warn, as Flux would swallow the force', () => {
    const machine = traced();
    machine.target.spec.driftDetection = { mode: 'warn' };
    machine.report(stale({ holds: [holdOf({ code: 'Overwrite' })], changedDrift: [input('edited')] }));
    expect(machine.status.approve).toBeUndefined();
    expect(machine.change(approve('plan-1')).reason).toBe('DriftDetectionWarns');
  });

  test('a return to the previous revision gets one force beyond the rate limit, and no more after a restart', () => {
    const machine = traced();
    for (const version of ['1', '2', '3']) machine.report(stale({}, version)).repair();
    expect(machine.report(stale({}, '4')).reason).toBe('Throttled');
    machine
      .report(stale({ isRevert: true }, '2'))
      .repair()
      .restart();
    expect(machine.report(stale({ isRevert: true }, '3')).reason).toBe('Throttled');
  });
});
