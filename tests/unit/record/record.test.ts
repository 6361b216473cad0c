import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseLedger } from '../../../src/domain/force/ledger.js';
import { phaseOf } from '../../../src/domain/force/phase.js';
import {
  formatRecord,
  LIMITS,
  parseRecord,
  recallFrom,
  statusFromRecord,
  verdictToRecord,
} from '../../../src/record/format.js';
import { mergeForces, mergeHistories, signedPauses, withLastForce } from '../../../src/record/history.js';
import { STANDINGS } from '../../../src/domain/reasons.js';
import type { Json } from '../../support/api.js';
import { releaseTraceCrd } from '../../support/cluster-gates.js';

/** Clusters hold records like this one. Add to it, and never change what is there. */
const STORED = JSON.parse(readFileSync(new URL('release-trace-v1alpha1.json', import.meta.url), 'utf8'));
const withStatus = (status: Json) => ({ ...STORED, status: { ...STORED.status, ...status } });

describe('the stored format', () => {
  test('a record as released is read whole, and written back without what it had twice', () => {
    const twice = { state: undefined, force: undefined };
    const holds = STORED.status.plan.holds.map((hold: Json) => ({ ...hold, reason: undefined }));
    expect(formatRecord(parseRecord(STORED))).toEqual(
      withStatus({ ...twice, missing: [], plan: { ...STORED.status.plan, holds } }),
    );
    expect(statusFromRecord({}, parseRecord(STORED))).toMatchObject({
      standing: 'held',
      reason: 'Remove',
      changes: STORED.status.plan.changes,
      forces: STORED.status.forces,
    });
    expect(STANDINGS).toEqual(
      expect.arrayContaining(['failed', 'held', 'stale', 'unknown', 'waiting', 'in sync']),
    );
  });

  test("a newer controller's fields are ignored, and its words are kept", () => {
    const { verdict } = parseRecord(withStatus({ reason: 'SomethingNew', later: true }));
    expect(verdict).toEqual({ ...parseRecord(STORED).verdict, reason: 'SomethingNew' });
  });

  test('the CRD describes every field, and its columns point at some', () => {
    const [{ schema, additionalPrinterColumns }] = releaseTraceCrd().spec.versions;
    expect(Object.keys(schema.openAPIV3Schema.properties.status.properties)).toEqual(
      expect.arrayContaining(Object.keys(formatRecord(parseRecord(STORED)).status)),
    );
    for (const { jsonPath } of additionalPrinterColumns) expect(STORED).toHaveProperty(jsonPath.slice(1));
  });

  test.each<[string, Json, Json]>([
    ['controller', { controller: { namespace: '../..' } }, { controller: undefined }],
    ['verdict', { standing: 7 }, { verdict: undefined }],
    [
      'hold, which must not just go missing',
      { plan: { ...STORED.status.plan, holds: [{}] } },
      { verdict: undefined },
    ],
    ['force', { forces: [{ time: 'noon' }, ...STORED.status.forces] }, {}],
    ['memory', { memory: [] }, { memory: undefined }],
    ['size of the memory', { memory: { text: 'é'.repeat(LIMITS.memoryBytes / 2) } }, { memory: undefined }],
  ])('garbage costs only its own part: the %s', (_, status, lost) => {
    expect(parseRecord(withStatus(status))).toEqual({ ...parseRecord(STORED), ...lost });
  });

  test('whatever a field holds, reading does not throw and gives no control character', () => {
    const value = fc.oneof(fc.jsonValue(), fc.constant('\x1b[2J\n'));
    const property = fc.property(fc.constantFrom(...Object.keys(STORED.status)), value, (key, garbage) => {
      const record = parseRecord(withStatus({ [key]: garbage }));
      expect(JSON.stringify({ ...record, memory: undefined })).not.toContain('\\u001b');
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('the memory is recalled only for the release that it was written for', () => {
    expect(recallFrom(STORED, STORED.spec.releaseUID)).toEqual(STORED.status.memory);
    expect(recallFrom(STORED, 'another')).toBeUndefined();
    expect(recallFrom(undefined, 'another')).toBeUndefined();
  });

  test("a huge plan is cut, says so, and loses its inputs' versions", () => {
    const plan = { ...STORED.status.plan, truncated: undefined };
    const many = (item: Json) => Array.from({ length: 500 }, () => item);
    const long = 'x'.repeat(2000);
    const change = { ...plan.changes[0], name: long, fields: many(long) };
    const causes = many({ ...STORED.status.causes[0], version: 'digest' });
    const status = { ...STORED.status, ...plan, missing: [] };
    const cut = verdictToRecord({ ...status, causes, changes: many(change), sideEffects: many(change) });
    expect(cut.plan?.truncated).toBe(true);
    expect(JSON.stringify(cut).length).toBeLessThan(256 * 1024);
    expect(JSON.stringify(cut)).not.toContain('digest');
    expect(verdictToRecord(status).plan).toEqual({
      ...parseRecord(STORED).verdict.plan,
      truncated: undefined,
    });
  });
});

describe('the history', () => {
  const time = '2030-01-01T00:00:00.000Z';
  const stepWith = (outcome: string | undefined, history: Json[]): Json => {
    const ledger = {
      at: time,
      outcome,
      baseline: { revision: 4 },
      planId: 'p',
      because: 'Secret/a/db changed',
    };
    const target = { metadata: { name: 'web', namespace: 'a' }, status: { history } };
    return { state: { target, phase: phaseOf(parseLedger(JSON.stringify(ledger))!) } };
  };
  const deployed = (version: number) => ({ version, status: 'deployed' });

  test.each<[string | undefined, Json[], number | undefined]>([
    [undefined, [deployed(4)], undefined],
    ['repaired', [deployed(5)], 5],
    ['repaired', [deployed(4)], undefined],
    ['futile', [deployed(9)], 5],
    ['failed', [deployed(6), { version: 5, status: 'failed' }], 5],
    ['failed', [deployed(4)], undefined],
    ['swallowed', [deployed(5)], undefined],
  ])('a force that is %s, with the history %j, made revision %s', (outcome, history, revision) => {
    expect(withLastForce([], stepWith(outcome, history))).toMatchObject([
      { time, cause: 'Secret/a/db changed', planId: 'p', outcome, revision },
    ]);
  });

  test('an entry gains its outcome and keeps its changes, and then stays as it is', () => {
    const running = [{ time, cause: 'c', changes: ['add Secret/a/b'] }];
    const ended = mergeForces(running, withLastForce([], stepWith('failed', [deployed(4)])));
    expect(ended).toMatchObject([{ outcome: 'failed', changes: ['add Secret/a/b'] }]);
    expect(mergeForces(ended, withLastForce([], stepWith('failed', [deployed(5)])))).toEqual(ended);
    expect(mergeForces(ended, running)).toEqual(ended);
  });

  test("a signed pause is noted once, and a namespace's only for a release that is stale", () => {
    const pause = (scope: string) => ({ on: scope, scope, signature: { time, user: 'ana' } });
    const pauses = [pause('target'), pause('namespace'), { on: 'unsigned', scope: 'everything' }];
    const seen = (standing: string) => ({ forces: [], pauseHistory: signedPauses({ standing, pauses }) });
    expect(seen('in sync').pauseHistory).toEqual([{ on: 'target', time, user: 'ana' }]);
    const { pauseHistory } = mergeHistories(seen('in sync'), seen('stale'));
    expect(pauseHistory.map(({ on }) => on).sort()).toEqual(['namespace', 'target']);
  });

  test('the newest 20 are kept, the newest first', () => {
    const forces = Array.from({ length: 25 }, (_, day) => ({
      time: new Date(day * 86_400_000).toISOString(),
      cause: '',
    }));
    expect(mergeForces(forces.slice(0, 15), forces.slice(10))).toEqual(forces.slice(5).reverse());
  });
});
