import { describe, expect, test } from '@jest/globals';
import { parseRelease } from '../../../../src/domain/helm-release.js';
import { basisOf } from '../../../../src/domain/trace/basis.js';
import type { Conclusion, Urgency } from '../../../../src/domain/trace/finding.js';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import type { Reader } from '../../../../src/domain/reads.js';
import { queryId } from '../../../../src/domain/trace/query.js';
import { checkFinding } from '../../../../src/gates/cluster-gate/trace-check.js';
import { Backoff } from '../../../../src/tracer/worker/backoff.js';
import { baselineCache } from '../../../../src/tracer/worker/baselines.js';
import { Cycles } from '../../../../src/tracer/worker/cycles.js';
import { History } from '../../../../src/tracer/worker/history.js';
import { Vocabulary } from '../../../../src/tracer/load/vocabulary.js';
import type { Json } from '../../../support/api.js';

const WIDGET = { apiGroup: 'example.com', kind: 'Widget', namespace: 'a', name: 'input' };
const IN_SYNC: Conclusion = { state: 'fresh', unserved: [] };
const change = (action: string, fields: string[] = []) => ({
  action,
  apiGroup: '',
  kind: 'ConfigMap',
  name: 'output',
  fields,
});
const CHANGED: Json = {
  state: 'stale',
  lookups: [],
  changes: [change('Change', ['data.value'])],
  sideEffects: [],
  unserved: [],
  harms: [],
  restarts: [],
  hooks: [],
};
const READY = [{ type: 'Ready', status: 'True' }];

/** One release with one input, its history, and its gate. The chart names `address` and `phase`. */
class Story {
  readonly history = new History({ baselines: baselineCache(), cycles: new Cycles(), identity: '' });
  readonly backoff = new Backoff();
  query: Json = WIDGET;
  release: Json = {
    metadata: { uid: 'r', namespace: 'a', name: 'app', generation: 1 },
    status: { observedGeneration: 1, conditions: READY, history: [{ version: 1, status: 'deployed' }] },
  };
  input: Json = { metadata: { name: 'input', uid: 'i', resourceVersion: '1' }, status: {} };
  asked: Urgency | undefined;
  now = 0;

  write(status: Json, fields: Json = {}): this {
    const resourceVersion = String(Number(this.input.metadata.resourceVersion) + 1);
    const metadata = { ...this.input.metadata, ...fields.metadata, resourceVersion };
    this.input = { ...this.input, ...fields, metadata, status: { ...this.input.status, ...status } };
    return this;
  }

  upgrade(): this {
    this.release.status.history[0].version++;
    return this;
  }

  /** Makes the trace that the gate asks for, as early as it may. */
  trace(conclusion: Json, more: Json = {}): this {
    this.check();
    const isNoise = this.asked === 'eventually';
    const occasion = !isNoise ? 'outdated' : more.provisional ? 'failing' : 'noisy';
    const vocabulary = new Vocabulary();
    vocabulary.addTemplate('{{ $input.status.address }} {{ $input.status.phase }}');
    const lookups = [{ query: this.query, objects: [this.input] }];
    const release = parseRelease(this.release);
    const revision = release.newest!.version;
    const trace = {
      basis: basisOf(release),
      dependencies: [],
      objects: [],
      conclusion: { ...conclusion, revision },
      lookups,
      vocabulary,
      inputs: new Map([
        [
          queryId(this.query),
          { own: false, members: [], input: { ...this.query, version: JSON.stringify(this.input) } },
        ],
      ]),
      ...more,
    };
    this.now = Math.max(this.now, this.backoff.notBefore(occasion));
    const result = this.history.record(this.release, trace, this.now);
    this.backoff.record(occasion, result === 'none', this.now, this.now);
    return this;
  }

  check(): Json {
    this.asked = undefined;
    const findings = {
      latest: () => this.history.finding,
      ask: (_: unknown, urgency: Urgency) => void (this.asked = urgency),
    };
    const reader = {
      get: ({ name }: Json) =>
        name === 'lost' ? { state: 'absent' } : { state: 'present', object: this.input },
      list: () => ({ state: 'present', items: [this.input] }),
    } as unknown as Reader;
    return { ...checkFinding(findings, this.release, DEFAULT_POLICY, reader), asked: this.asked };
  }
}

const OUTDATED = { state: 'unknown', reason: 'Tracing', asked: 'now' };

describe('a finding', () => {
  test('is asked for, and holds until its input or its revision changes', () => {
    const story = new Story();
    expect(story.check()).toMatchObject({ ...OUTDATED, asked: 'soon' });
    expect(story.trace(CHANGED).check()).toMatchObject({ state: 'unsatisfied', asked: undefined });
    expect(story.write({ address: 'b' }).check()).toMatchObject(OUTDATED);
    expect(story.trace(CHANGED).upgrade().check()).toMatchObject(OUTDATED);
  });

  test.each([
    ['now', 'a_lost__ConfigMap'],
    ['soon', 'a_there__ConfigMap'],
    ['soon', 'a_lost_batch_Job'],
  ])('is first asked for %s if the inventory has %s', (asked, id) => {
    const story = new Story();
    story.release.status.inventory = { entries: [{ id }] };
    expect(story.check().asked).toBe(asked);
  });

  test('waits for a list that has shrunk, and again after each further loss', () => {
    const story = new Story();
    const settlesAt = (now: number, shrunk: string[]) => (
      (story.now = now),
      story
        .write({ address: String(now) })
        .trace(CHANGED, { shrunk })
        .check().plan.settlesAt
    );
    expect([
      settlesAt(1000, ['a']),
      settlesAt(2000, ['a']),
      settlesAt(3000, ['a', 'b']),
      settlesAt(4000, []),
    ]).toEqual([301_000, 301_000, 303_000, undefined]);
  });

  test('outlasts a routine reconcile, which only puts off the next trace', () => {
    const story = new Story().trace(IN_SYNC);
    story.release.status.conditions = [...READY, { type: 'Reconciling', status: 'True' }];
    expect(story.check()).toMatchObject({ state: 'satisfied' });
    expect(story.write({ address: 'b' }).check()).toMatchObject({ ...OUTDATED, asked: undefined });
  });

  test.each([
    ['TargetBusy', { status: { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'False' }] } }],
    ['TargetBusy', { status: undefined }],
    ['Suspended', { spec: { suspend: true }, status: undefined }],
    ['RemoteCluster', { spec: { kubeConfig: {} } }],
  ])('is not asked for, and the gate waits with %s, for %j', (reason, fields) => {
    const story = new Story();
    Object.assign(story.release, fields);
    expect(story.check()).toMatchObject({ state: 'waiting', reason, asked: undefined });
  });

  test('holds a force while an input is being deleted', () => {
    const story = new Story().write({}, { metadata: { deletionTimestamp: 'now' } }).trace(CHANGED);
    expect(story.check().hold.code).toBe('ObjectTerminating');
  });

  test('of a passing fault is renewed, ever more slowly', () => {
    const story = new Story();
    const times = [1, 2, 3, 4].map(
      () => story.trace({ state: 'unknown', reason: 'ApiError', message: '' }, { provisional: true }).now,
    );
    expect(times).toEqual([0, 2_000, 12_000, 42_000]);
    expect(story.check()).toMatchObject({ reason: 'ApiError', asked: 'eventually' });
  });
});

describe('a field that changes to no effect', () => {
  const busy = (conclusion: Conclusion) =>
    new Story().trace(conclusion).write({ beat: 1 }).trace(conclusion).write({ beat: 2 });

  test('no longer voids a finding, and is looked at ever more slowly', () => {
    const story = busy(CHANGED);
    expect(story.check()).toMatchObject({ state: 'unsatisfied', asked: 'eventually' });
    const times = [3, 4, 5, 6, 7].map((beat) => story.trace(CHANGED).write({ beat }).now);
    expect(times).toEqual([1_000, 5_000, 20_000, 80_000, 140_000]);
  });

  test('does not delay a key that the chart names, and only that key is news to the force policy', () => {
    const story = busy(CHANGED);
    const { inputs } = story.check();
    expect(story.trace(CHANGED).check().inputs).toEqual(inputs);
    expect(story.write({ address: 'b', beat: 3 }).check()).toMatchObject(OUTDATED);
    expect(story.backoff.notBefore('outdated')).toBe(story.now);
    expect(story.trace(CHANGED).write({ beat: 4 }).check()).toMatchObject({ state: 'unsatisfied' });
    expect(story.check().inputs).not.toEqual(inputs);
  });

  test('counts again once it has had an effect', () => {
    expect(busy(IN_SYNC).trace(CHANGED).write({ beat: 3 }).check()).toMatchObject(OUTDATED);
  });

  test('takes three traces to give up on if the chart names it, and three more after a new conclusion', () => {
    const story = new Story().trace(IN_SYNC);
    const asked = ['a', 'b', 'c', 'd'].map((phase) => story.write({ phase }).trace(IN_SYNC).asked);
    expect(asked).toEqual(['now', 'now', 'now', 'eventually']);
    expect(
      story.write({ phase: 'e', address: 'b' }).trace(CHANGED).write({ phase: 'f' }).check(),
    ).toMatchObject(OUTDATED);
    const states = ['g', 'h', 'i'].map((phase) => story.trace(CHANGED).write({ phase }).check().state);
    expect(states).toEqual(['unknown', 'unknown', 'unsatisfied']);
  });

  test('may be any write to a list of Secrets, of which only metadata is watched', () => {
    const story = new Story();
    story.query = { apiGroup: '', kind: 'Secret' };
    expect(story.trace(CHANGED).write({}).trace(CHANGED).write({}).check()).toMatchObject({
      state: 'unsatisfied',
      asked: 'eventually',
    });
    expect(story.write({}, { metadata: { uid: 'another' } }).check()).toMatchObject(OUTDATED);
  });

  test('still voids a finding by vanishing', () => {
    const story = new Story()
      .write({}, { data: { a: '1' } })
      .trace(CHANGED)
      .write({}, { data: { a: '2' } })
      .trace(CHANGED);
    expect(story.write({}, { data: {} }).check()).toMatchObject(OUTDATED);
  });
});

describe('a release that stays out of sync', () => {
  const after = (upgrades: number) =>
    Array.from({ length: upgrades }).reduce<Story>(
      (story) => story.upgrade().trace(CHANGED),
      new Story().trace(CHANGED),
    );

  test('is held before the fourth force', () => {
    expect([2, 3].map((upgrades) => after(upgrades).check().hold?.code)).toEqual([undefined, 'NeverSettles']);
  });

  test('is not held if its input changed during each of those upgrades', () => {
    const story = new Story().trace(CHANGED);
    for (const address of ['a', 'b', 'c', 'd']) story.write({ address }).upgrade().trace(CHANGED);
    expect(story.check()).toMatchObject({ hold: undefined, plan: { leftover: false } });
  });

  test('still gets a lost object back, and one force for each change of an input', () => {
    expect(
      after(3)
        .trace({ ...CHANGED, changes: [...CHANGED.changes, change('Restore')] })
        .check().hold,
    ).toBeUndefined();
    const story = after(3).write({ address: 'a' }).trace(CHANGED);
    expect(story.check().hold).toBeUndefined();
    expect(story.upgrade().trace(CHANGED).check().hold.code).toBe('NeverSettles');
  });

  test('is released by an in-sync finding, or by a new spec', () => {
    expect(
      after(3).write({ address: 'a' }).trace(IN_SYNC).write({ address: 'b' }).trace(CHANGED).check().hold,
    ).toBeUndefined();
    const story = after(3);
    story.release.metadata.generation = story.release.status.observedGeneration = 2;
    expect(story.upgrade().trace(CHANGED).check().hold).toBeUndefined();
  });
});
