/** Specs on which the CRD and the parser must agree. */
import { PERMITS } from '../../src/domain/trace/harms.js';
import type { Json } from './api.js';

const target = { namespace: 'apps', name: 'shop' };
const map = { kind: 'ConfigMap', name: 'settings' };
const labelled = { matchLabels: { 'example.com/team': 'a' } };
const exists = { matchExpressions: [{ key: 'team', operator: 'Exists' }] };
const nightly = { schedule: '0 22 * * *', duration: '2h' };

const spec = (fields: Json): Json => ({ target, expect: [map], ...fields });
const targeting = (target: Json): Json => spec({ target, mode: 'Observe' });
const expecting = (entry: Json): Json => spec({ expect: [entry] });
const given = (entry: Json): Json => spec({ given: { a: entry } });
const selecting = (selector: Json): Json => given({ kind: 'ConfigMap', selector });
const times = <T>(count: number, item: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, i) => item(i));
const keyed = (count: number, value: Json): Json => Object.fromEntries(times(count, (i) => [`k${i}`, value]));
const terms = (count: number): Json => ({ matchExpressions: times(count, () => exists.matchExpressions[0]) });
const among = (count: number): Json => ({
  matchExpressions: [{ key: 'team', operator: 'In', values: times(count, String) }],
});

export const VALID_SPECS: Record<string, Json> = {
  'a named release': spec({}),
  "Flux's group without a kind": spec({ target: { ...target, apiGroup: 'helm.toolkit.fluxcd.io' } }),
  'every release': spec({ target: { selector: {} } }),
  'a selector and where in a namespace': spec({
    target: { namespace: 'a', selector: labelled, where: 'true' },
  }),
  'a cluster-scoped target': targeting({ kind: 'Namespace', name: 'apps' }),
  'a named Secret as the target': targeting({ ...target, kind: 'Secret' }),
  'labelled Secrets as targets': targeting({ kind: 'Secret', selector: exists }),
  'labelled Secrets everywhere': given({ kind: 'Secret', namespace: '*', selector: labelled }),
  "another group's Secrets": given({ apiGroup: 'example.com', kind: 'Secret', selector: {} }),
  'the core group spelled out': expecting({ ...map, apiGroup: '' }),
  'a name that only RBAC allows': expecting({ kind: 'ClusterRole', name: 'system:Édit all' }),
  'from with keys and where': expecting({ from: '[]', keys: ['tls.crt'], where: 'true' }),
  'no inputs': spec({ given: {} }),
  'trace alone': { target, trace: {} },
  'trace with every field': spec({
    trace: {
      allow: ['Change', 'FallBack'],
      deny: ['Restart'],
      dataKinds: [{ apiGroup: 'example.com', kind: 'Vault' }],
      settle: '1m30s',
    },
  }),
  'approval for every plan': spec({ trace: {}, mode: 'Approve' }),
  'no windows': spec({ windows: [] }),
  'two windows': spec({ windows: [nightly, { ...nightly, timeZone: 'Europe/Berlin' }] }),
  'trace with expect': spec({ trace: { allow: ['Remove'] } }),
  'everything at its limit': spec({
    given: keyed(32, { kind: 'ConfigMap', selector: { ...terms(16), matchLabels: keyed(16, 'v') } }),
    when: 'true'.padEnd(4096),
    expect: times(128, () => ({ ...map, keys: times(32, String) })),
  }),
  '64 label values': selecting(among(64)),
};

/** Each with the start of the parser's message. */
export const INVALID_SPECS: [string, Json][] = [
  ['spec: is required', undefined],
  ['spec: needs expect, trace or both', { target }],
  [
    'spec.expects: is not a known field (known: target, given, when, expect, trace, mode, windows)',
    { target, expects: [map] },
  ],
  ['spec.mode: must be one of Force, Approve, Observe', spec({ mode: 'force' })],
  ['spec.mode: can be Approve only with trace', spec({ mode: 'Approve' })],
  ['spec.windows: must be a list', spec({ windows: nightly })],
  ['spec.windows: has more than 32 items', spec({ windows: times(33, () => nightly) })],
  ['spec.windows[0].duration: is required', spec({ windows: [{ schedule: '0 22 * * *' }] })],
  ['spec.windows[0].kind: is not a known field', spec({ windows: [{ ...nightly, kind: 'deny' }] })],
  ['spec.when: must be a string', spec({ when: true })],
  ['spec.when: must not be empty', spec({ when: '' })],
  ['spec.when: has more than 4096 characters', spec({ when: 'true'.padEnd(4097) })],
  ['spec.target: is required', { expect: [map] }],
  ['spec.target: must be a map', targeting('shop')],
  ['spec.target: needs either name', targeting({ namespace: 'apps' })],
  ['spec.target: needs either name', targeting({ ...target, selector: {} })],
  ['spec.target: needs either name', targeting({ ...target, where: 'true' })],
  ['spec.target.namespace: is required', targeting({ name: 'shop' })],
  ['spec.target.namespace: is not a valid namespace name', targeting({ namespace: '*', selector: {} })],
  ['spec.target.kind: is required with apiGroup', targeting({ ...target, apiGroup: 'apps' })],
  ['spec.target.selector: must require a label', targeting({ kind: 'Secret', where: 'true' })],
  ['spec.target.selector: must require a label', targeting({ kind: 'Secret', selector: {} })],
  ['spec.given: must be a map', spec({ given: [map] })],
  ['spec.given: has more than 32 entries', spec({ given: keyed(33, map) })],
  ['spec.given: needs names', spec({ given: { 'a b': map } })],
  ['spec.given.a: needs exactly one of', given({ ...map, selector: {} })],
  ['spec.given.a.namespace: can be "*" only with a selector', given({ ...map, namespace: '*' })],
  ['spec.given.a.selector: must require a label', given({ kind: 'Secret', selector: { matchLabels: {} } })],
  [
    'spec.given.a.selector: must require a label',
    given({ kind: 'Secret', selector: { matchExpressions: [{ key: 'a', operator: 'DoesNotExist' }] } }),
  ],
  ['spec.given.a.selector.team: is not a known field', selecting({ team: 'a' })],
  ['spec.given.a.selector: needs valid label keys', selecting({ matchLabels: { 'a,b': 'c' } })],
  ['spec.given.a.selector: needs valid label keys', selecting({ matchLabels: { a: 'b)' } })],
  ['spec.given.a.selector: needs valid label keys', selecting(among(0))],
  ['spec.given.a.selector.matchLabels.a: must be a string', selecting({ matchLabels: { a: true } })],
  ['spec.given.a.selector.matchLabels: has more than 16', selecting({ matchLabels: keyed(17, 'v') })],
  ['spec.given.a.selector.matchExpressions: has more than 16', selecting(terms(17))],
  ['spec.given.a.selector.matchExpressions[0].values: has more than 64', selecting(among(65))],
  ['spec.expect: must be a list', spec({ expect: map })],
  ['spec.expect: must not be empty', spec({ expect: [] })],
  ['spec.expect: has more than 128 items', spec({ expect: times(129, () => map) })],
  ['spec.expect[0]: needs exactly one of', expecting({ kind: 'ConfigMap' })],
  ['spec.expect[0]: needs exactly one of', expecting({ name: 'a', from: '[]' })],
  ['spec.expect[0]: takes no apiGroup, kind or namespace', expecting({ kind: 'Secret', from: '[]' })],
  ['spec.expect[0].kind: is required', expecting({ name: 'a' })],
  ['spec.expect[0].kind: is not a valid kind', expecting({ ...map, kind: 'Config Map' })],
  ['spec.expect[0].selector: is for given only', expecting({ kind: 'ConfigMap', selector: {} })],
  ['spec.expect[0].apiVersion: is not a known field', expecting({ ...map, apiVersion: 'v1' })],
  ['spec.expect[0].apiGroup: is not a valid API group', expecting({ ...map, apiGroup: 'apps/v1' })],
  ['spec.expect[0].name: is not a valid object name', expecting({ ...map, name: 'a/b' })],
  ['spec.expect[0].name: is not a valid object name', expecting({ ...map, name: '..' })],
  ['spec.expect[0].name: is not a valid object name', expecting({ ...map, name: 'a\n' })],
  ['spec.expect[0].name: is not a valid object name', expecting({ ...map, name: 'a'.repeat(254) })],
  ['spec.expect[0].keys: must not be empty', expecting({ ...map, keys: [] })],
  ['spec.expect[0].keys: has more than 32 items', expecting({ ...map, keys: times(33, String) })],
  ['spec.expect[0].keys[0]: is not a valid data key', expecting({ ...map, keys: ['a b'] })],
  ['spec.trace: is for HelmReleases only', { ...targeting({ ...target, kind: 'ConfigMap' }), trace: {} }],
  ['spec.trace.deny[0]: must be one of Restart, RunHook', spec({ trace: { deny: ['Remove'] } })],
  [
    'spec.trace.dataKinds[0].kind: is required',
    spec({ trace: { dataKinds: [{ apiGroup: 'example.com' }] } }),
  ],
  ['spec.trace.settle: is not a duration such as 90s or 5m', spec({ trace: { settle: '5 minutes' } })],
  ['spec.trace.allow: must not be empty', spec({ trace: { allow: [] } })],
  [`spec.trace.allow[0]: must be one of ${PERMITS.join(', ')}`, spec({ trace: { allow: ['Delete'] } })],
];
