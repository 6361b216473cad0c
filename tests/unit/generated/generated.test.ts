/** The generated test is worth only as much as its judges, so they are tested too. */
import { expect, test } from '@jest/globals';
import { differencesFromPlan } from '../../generated/compare.js';
import { generate } from '../../generated/generate.js';
import type { Failure } from '../../generated/play.js';
import { Rehearsal } from '../../generated/rehearsal.js';
import type { Idiom, Step } from '../../generated/scenario.js';
import { shrink } from '../../generated/shrink.js';
import { CONFIG_MAP, object, type Json } from '../../support/api.js';

const host = { input: 'ConfigMap/db', key: 'host' };
const user = { input: 'Secret/auth', key: 'user' };
const idioms: Idiom[] = [
  { is: 'line', from: [user, host], to: 'config' },
  { is: 'list', as: 'joined', to: 'config' },
];
const inputs = {
  'ConfigMap/db': { host: 'a', mode: 'unread' },
  'Secret/auth': { user: 'b' },
  'Member/m1': { role: 'peer', address: 'c' },
};
const newHost: Step = { do: 'set', input: host.input, data: { host: 'new' } };
const loseUnread: Step = { do: 'set', input: host.input, data: { mode: null } };
const loseMember: Step = { do: 'delete', input: 'Member/m1' };
const joins = (role: string): Step => ({ do: 'set', input: 'Member/m2', data: { role, address: 'd' } });

test.each<[string, Step[], string]>([
  ['no change', [], 'never: nothing has changed'],
  ['a new value', [newHost], 'must'],
  [
    'a lost input, and then a new value in the same line',
    [{ do: 'delete', input: user.input }, newHost],
    'never: an input that matters is lost',
  ],
  ['a lost value that nothing reads, and then a new value', [loseUnread, newHost], 'must'],
  ['the same while the controller is down', [{ do: 'restart', meanwhile: [loseUnread, newHost] }], 'may'],
  [
    'an empty key that goes while the controller is down',
    [
      { ...loseUnread, data: { mode: '' } },
      { do: 'restart', meanwhile: [loseUnread, newHost] },
    ],
    'may',
  ],
  [
    'a lost member, and an unrelated one that joins',
    [loseMember, joins('worker')],
    'never: the list has lost a member',
  ],
  ['a lost member, and its replacement', [loseMember, joins('peer')], 'must'],
  [
    "another writer's field, and then a new value",
    [{ do: 'write', object: 'ConfigMap/config', value: 'x' }, newHost],
    'never: another writer',
  ],
])('the oracle after %s', (_, steps, verdict) => {
  const { force, why } = new Rehearsal({ idioms, inputs, steps }).last;
  expect(`${force}: ${why}`).toContain(verdict);
});

const live = (data?: Json, metadata?: Json) =>
  new Map(data ? [['ConfigMap/a', object(CONFIG_MAP, 'ns/a', { data, metadata })]] : []);
const planned = (action: string, ...fields: string[]) => [{ action, kind: 'ConfigMap', name: 'a', fields }];
const hook = (uid: string) => live({}, { uid, annotations: { 'helm.sh/hook': 'pre-upgrade' } });

test.each([
  [planned('Change', 'data.x'), live({ x: 1 }), live({ x: 2 }), []],
  [
    planned('Change', 'data.x'),
    live({ x: 1 }),
    live({ x: 2, y: 1 }),
    ['data.y changed, and is not in the plan'],
  ],
  [
    planned('Change', 'data.x'),
    live({ x: 1 }),
    live({ x: 1 }),
    ['data.x is in the plan, and did not change'],
  ],
  [planned('Change', 'data'), live({ x: 1 }), live({ x: 2 }), ['data.x changed', 'data is in the plan']],
  [planned('Change', 'data.x-*'), live({ 'x-a': 1, y: 1 }), live({}), ['data.y changed']],
  [[], live({}), live(), ['the plan has nothing, and it was deleted']],
  [planned('Remove'), live({}), live({}), ['the plan has Remove, and it is still the same object']],
  [[], hook('1'), hook('2'), ['the plan does not run the hook ConfigMap/a']],
])('the differences from the plan %j are found (%#)', (changes, before, after, expected) => {
  expect(differencesFromPlan({ changes, sideEffects: [], hooks: [], restarts: [] }, before, after)).toEqual(
    expected.map((text) => expect.stringContaining(text)),
  );
});

test('a seed gives the same scenario each time, and a hundred seeds use every idiom and step', () => {
  const scenarios = Array.from({ length: 100 }, (_, seed) => generate(seed, 8));
  expect(generate(7, 8)).toEqual(scenarios[7]);
  expect(new Set(scenarios.flatMap((each) => each.idioms.map(({ is }) => is))).size).toBe(17);
  expect(new Set(scenarios.flatMap((each) => each.steps.map((step) => step.do))).size).toBe(10);
});

test('a failure is shrunk to the idiom and the step that it needs', async () => {
  const failure = (steps: number): Failure => ({ property: 2, what: 'forced', steps, record: {}, log: [] });
  const steps = [newHost, joins('peer'), { do: 'restart' as const, meanwhile: [] }, loseMember];
  const { scenario } = await shrink(
    { scenario: { idioms, inputs, steps }, failure: failure(4) },
    async (each) => (each.steps.includes(loseMember) ? failure(each.steps.length) : undefined),
  );
  expect(scenario).toEqual({
    idioms: [idioms[1]],
    inputs: { 'Member/m1': inputs['Member/m1'] },
    steps: [loseMember],
  });
});
