import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compileGate } from '../../../../src/gates/cluster-gate/compile.js';
import type { Json } from '../../../support/api.js';
import { INVALID_SPECS, VALID_SPECS } from '../../../support/gate-specs.js';
import { OPTIONS } from './world.js';

const base = VALID_SPECS['a named release'];
const messageOf = (spec: Json) => (compileGate('test', spec, OPTIONS) as Json).problem?.message;

test.each(Object.entries(VALID_SPECS))('%s compiles', (_, spec) => {
  expect(messageOf(spec)).toBeUndefined();
});

const secret = { kind: 'Secret', name: 'db' };

/** What no CRD can see. */
const UNCOMPILABLE: [string, Json][] = [
  ['spec.when: Unexpected token: EOF (at character 5)', { when: '1 ==' }],
  ['spec.when: Unknown variable: taget (at character 1)', { when: 'taget.spec.on' }],
  ['spec.when: found no matching overload', { when: 'target.name.endsWth("a")' }],
  ['spec.when: must give a bool, not string', { when: '"yes"' }],
  ['spec.when: cannot use self: it sees only target and given', { when: 'self.on' }],
  ['spec.when: uses "bd", which is not in given', { given: { db: secret }, when: 'has(given.bd.metadata)' }],
  ['spec.when: uses "bd", which is not in given', { given: { db: secret }, when: 'given["bd"] != null' }],
  ['spec.when: Exceeded maxDepth', { when: `${'['.repeat(2000)}${']'.repeat(2000)}` }],
  ['spec.expect[1].from: must give a list, not map', { expect: [secret, { from: '{"name": "a"}' }] }],
  ['spec.given.a.from: cannot use given: it sees only target', { given: { a: { from: 'given.a' } } }],
  ['spec.expect[0].where: cannot use given', { expect: [{ ...secret, where: 'given.a' }] }],
  [
    "spec.expect[0].where: sees only a Secret's metadata",
    { expect: [{ ...secret, where: 'has(self.data)' }] },
  ],
  [
    'spec.mode: must be Observe, as there is no way to force a Pod',
    { target: { kind: 'Pod', selector: {} } },
  ],
  ['spec["a\\nb"]: is not a known field', { 'a\nb': 1 }],
];

test.each([...INVALID_SPECS, ...UNCOMPILABLE.map(([message, spec]) => [message, { ...base, ...spec }])])(
  'a gate is refused with "%s"',
  (message, spec) => {
    expect(messageOf(spec)?.slice(0, message.length)).toBe(message);
  },
);

test('a problem carries the path of its field', () => {
  expect(compileGate('test', { ...base, expect: [secret, { from: '(' }] }, OPTIONS)).toMatchObject({
    problem: { reason: 'InvalidGate' },
    path: ['expect', 1, 'from'],
  });
});

test('any JSON in any field gives a gate or a one-line problem, and never throws', () => {
  const tokens = 'target given self . .? ( ) [ ] { } , : ? x map all "a" 1 + || \n //'.split(' ');
  const cel = fc.array(fc.constantFrom(...tokens)).map((parts) => parts.join(''));
  const field = fc.constantFrom('target', 'given', 'when', 'expect', 'trace', 'mode');
  fc.assert(
    fc.property(field, fc.oneof(fc.jsonValue(), cel), (key, value) => {
      expect(messageOf({ ...base, [key]: value }) ?? 'spec').toMatch(/^spec.*$/);
    }),
    { seed: 5, numRuns: 1000 },
  );
});
