/** What is forced, waited for and held, by a process that knows the old inputs, only its record, or nothing. */
import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { parseJson, stringAt } from '../../../../src/domain/json.js';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import { parseMemory, recalledBaseline, storedBaseline } from '../../../../src/tracer/inputs/memory.js';
import type { Json } from '../../../support/api.js';
import {
  configMap,
  deployment,
  hook,
  secret,
  thing,
  World,
  type Chart,
  type Helm,
  allowWordOf,
} from '../world.js';

const sum = (text: string) => createHash('sha256').update(text).digest('hex');
const DB = secret('db', { user: 'me', password: 'hunter2' });
const INPUT = configMap('input', { host: 'alpha', on: 'true', size: 'large' });
const input = (data: Json) => configMap('input', { ...INPUT.data, ...data });
const MASTER = 'node-role.kubernetes.io/master';
const node = (name: string, labels: Json = { [MASTER]: '' }) =>
  thing('v1/Node', name, { metadata: { labels } });
const NODES = [node('n1'), node('n2'), node('n3'), node('worker', {})];
const masters = ({ list }: Helm): string[] =>
  list('v1/Node').flatMap(({ metadata }) => (MASTER in (metadata.labels ?? {}) ? metadata.name : []));
const output = (data: Json) => configMap('output', data);
const peer = (name: string) => configMap(name, {}, { labels: { peer: 'yes' } });
const lb = (...ingress: Json[]) => thing('v1/Service', 'lb', { status: { ingress } });
const job = (name: string, env: Json = {}) =>
  thing('batch/v1/Job', name, { spec: { template: { spec: env } } });
const statefulSet = (spec: Json) =>
  thing('apps/v1/StatefulSet', 'db', { spec: { volumeClaimTemplates: [{}], ...spec } });
const fromYaml = (text = '') => {
  try {
    return parse(text) ?? {};
  } catch {
    return {};
  }
};

const URL: Chart = ({ data }) => [
  output({ url: `postgres://app:${data('Secret', 'db').password ?? ''}@${data('ConfigMap', 'input').host}` }),
];
const COPY: Chart = ({ data }) => [secret('copy', { password: data('Secret', 'db').password || 'changeme' })];
const HOST: Chart = ({ data, get }) => [
  output({ host: data('ConfigMap', 'input').host ?? 'none', tls: String(!!get('v1/Secret', 'optional')) }),
];
const QUORUM: Chart = (helm) => [output({ size: String(masters(helm).length) })];
const JOINED: Chart = (helm) => [output({ all: masters(helm).join() || 'nobody' })];
const ADDRESSES: Chart = ({ get }) => [
  output({
    all: (get('v1/Service', 'lb')?.status?.ingress ?? [])
      .map(({ ip, hostname }: Json) => ip ?? hostname ?? 'none')
      .join(),
  }),
];
/** The list has every ConfigMap, so it has `input` too. */
const PEERS: Chart = ({ list, data }) => [
  secret('output', {
    peers: String(list('v1/ConfigMap').filter(({ metadata }) => metadata.labels?.peer).length),
    host: data('ConfigMap', 'input').host ?? 'none',
  }),
];
const POINTER: Chart = ({ data, required }) => [
  secret('copy', {
    password: data('Secret', required(data('ConfigMap', 'input').host)).password ?? 'changeme',
  }),
];
const SETTINGS: Chart = ({ data }) => {
  const { auth = 'none', issuer = 'local' } = fromYaml(data('ConfigMap', 'input').host);
  return [output({ conf: `auth=${auth}\nissuer=${issuer}` })];
};
const LOGIN: Chart = ({ data, required }) => {
  const all = parse(required(data('ConfigMap', 'input').host));
  const { user, password } = all.db ?? all;
  return [output({ url: `db://${user}:${password ?? ''}@db` })];
};
const YAML = input({ host: 'auth: oidc\nissuer: first' });
const SERVERS: Chart = ({ data }) => [
  output({
    conf: data('ConfigMap', 'input')
      .host.split(',')
      .map((name: string) => `server ${name};`)
      .join('\n'),
  }),
];
const EXISTING_OR_KEPT: Chart = ({ data, get, randAlphaNum }) => [
  secret('own', {
    password: get('v1/Secret', 'db')
      ? (data('Secret', 'db').password ?? '')
      : (data('Secret', 'own').password ?? randAlphaNum()),
  }),
];
const REPLICAS: Chart = ({ data }) => [
  statefulSet({ replicas: Number(/^\d+$/.exec(data('ConfigMap', 'input').size)?.[0] ?? 0) }),
];
const MIGRATION: Chart = ({ data }) => [
  output({ host: data('ConfigMap', 'input').host }),
  hook(job('migrate', { password: data('Secret', 'db').password ?? '' })),
];
const STORE = thing('example.com/v1/Store', 'one');
const CLAIM = thing('v1/PersistentVolumeClaim', 'one', {
  metadata: { ownerReferences: [{ kind: 'Store', name: 'one' }] },
});
/** The world's plural of a kind is the kind. */
const storeCrd = (spec: Json) =>
  thing('apiextensions.k8s.io/v1/CustomResourceDefinition', 'Store.example.com', {
    spec: { versions: [{ schema: { openAPIV3Schema: { properties: { spec } } } }] },
  });
const HASHED: Chart = ({ data, htpasswd }) => [
  configMap('auth', { users: `me:${htpasswd(data('Secret', 'db').password ?? 'changeme')}` }),
];
/** It refuses a made-up Secret, which has every key that the chart names. */
const STRICT: Chart = ({ data, required }) => {
  required(!data('Secret', 'db').legacy);
  return [output({ host: data('ConfigMap', 'input').host })];
};
const HOOK_SECRET: Chart = ({ data }) => [
  hook(secret('env', { host: data('ConfigMap', 'input').host }), 'pre-install,pre-upgrade'),
  deployment('web', { envFrom: [{ secretRef: { name: 'env' } }] }),
];
const text = (host: string) => input({ host });
const pem = (seed: string, lines = 20) =>
  `-----BEGIN CERTIFICATE-----\n${Array.from({ length: lines }, (_, i) =>
    createHash('sha384')
      .update(seed + i)
      .digest('base64'),
  ).join('\n')}\n-----END CERTIFICATE-----\n`;
const TWO_LOGINS: Chart = ({ data }) => {
  const { db = {}, cache = {} } = fromYaml(data('ConfigMap', 'input').host);
  return [output({ conf: `db=app:${db.password ?? ''}@db\ncache=:${cache.password ?? ''}@cache` })];
};

const restarted = (baseline: Json) =>
  recalledBaseline(
    parseMemory(JSON.parse(JSON.stringify({ version: 1, baseline: storedBaseline(baseline, 1) }))),
    1,
  );
const MEMORIES = [(baseline: Json) => baseline, restarted, () => undefined];

/** `verdicts` has one for each of MEMORIES, or one for all. `groups` are served at the install. */
type Case = [
  name: string,
  verdicts: string,
  chart: Chart,
  inputs: Json[],
  change: (world: World) => unknown,
  groups?: string[],
];

// prettier-ignore
const CASES: Record<string, Case[]> = {
  'a loss': [
    ['a Service is deleted, and the chart then lists the Nodes', 'FallBack',
      ({ get, list }) => [output({ ip: get('v1/Service', 'lb')?.status?.ingress[0].ip ?? list('v1/Node')[0].metadata.name })],
      [lb({ ip: 'a1' }), node('n1')], (world) => world.delete(lb()).put(node('n1'))],
    ['a load balancer loses its address, and the chart takes the cluster IP', 'FallBack',
      ({ get }) => [output({ ip: get('v1/Service', 'lb').status.ingress[0]?.ip ?? get('v1/Service', 'lb').spec.clusterIP })],
      [{ ...lb({ ip: '127.77.0.1' }), spec: { clusterIP: '127.77.9.9' } }], (world) => world.put({ ...lb(), spec: { clusterIP: '127.77.9.9' } })],
    ['a member loses a label, and the chart takes its name', 'FallBack',
      ({ list }) => [output({ zones: list('v1/Node').map(({ metadata }) => metadata.labels?.zone ?? metadata.name).join() })],
      [node('n1', { zone: 'east' }), node('n2', { zone: 'west' })], (world) => world.put(node('n2', {}))],
    ['a key goes, which leaves no time on its object, and the chart takes a second choice that has changed', 'FallBack',
      ({ data }) => [output({ value: [data('Secret', 'db').password, data('ConfigMap', 'input').host].find(Boolean) })], [DB, INPUT],
      (world) => {
        const [id, { metadata }] = [...world.cluster].find(([, { kind }]) => kind === 'Secret')!;
        world.cluster.set(id, secret('db', { user: 'me' }, { ...metadata, resourceVersion: '999' }));
        world.put(input({ host: 'beta' }));
      }],
    ['an added line breaks a YAML text', 'FallBack',
      SETTINGS,
      [YAML], (world) => world.put(text('auth: oidc\nissuer: first\n  extra: x'))],
    ['a key goes from a YAML text that has another of its name', 'FallBack',
      TWO_LOGINS,
      [text('db:\n  user: a\n  password: one\ncache:\n  password: two')], (world) => world.put(text('db:\n  user: a\ncache:\n  password: two'))],
    ['the keys of a YAML text move under a new one', 'FallBack',
      SETTINGS,
      [YAML], (world) => world.put(text('sso:\n  auth: oidc\n  issuer: first'))],
    ['a comma breaks a JSON text that gains a key', 'FallBack',
      ({ data }) => [output({ auth: stringAt(parseJson(data('ConfigMap', 'input').host), 'auth') ?? 'none' })],
      [text('{\n"auth": "oidc"\n}')], (world) => world.put(text('{\n"auth": "oidc",\n"x": 1,\n}'))],
    ['a password becomes a newline', 'FallBack',
      ({ data }) => [output({ password: data('Secret', 'db').password || 'changeme' })],
      [DB], (world) => world.put(secret('db', { user: 'me', password: '\n' }))],
    ['a JSON list is emptied', 'FallBack',
      ({ data, required }) => [output({ conf: `allow ${JSON.parse(required(data('ConfigMap', 'input').host)).join(' ')};` })],
      [text('["a1","b1"]')], (world) => world.put(text('[]'))],
    ['the last master goes, and the same text lists the other Nodes', 'FallBack',
      (helm) => [output({ conf: `masters=${masters(helm).join()}\nall=${helm.list('v1/Node').map((n) => n.metadata.name).join()}` })],
      NODES, (world) => world.delete(...NODES.slice(0, 3))],
    ['the last master goes, in a chart that requires a Node', 'FallBack',
      (helm) => { helm.required(helm.list('v1/Node').length); return [output({ conf: `servers ${masters(helm).join(' ')};` })]; },
      NODES, (world) => world.delete(...NODES.slice(0, 3))],
    ['a Secret is deleted', 'FallBack', COPY, [DB], (world) => world.delete(DB)],
    ['a key is deleted', 'FallBack', COPY, [DB], (world) => world.put(secret('db', { user: 'me' }))],
    ['a key is emptied', 'FallBack', COPY, [DB], (world) => world.put(secret('db', { password: '' }))],
    ['a Secret is deleted, and another input of the same line changes', 'FallBack', URL, [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['a Secret is deleted, and another input of the same line arrives', 'FallBack', URL, [DB],
      (world) => world.delete(DB).put(INPUT)],
    ['a part of a word is lost, and the rest changes', 'FallBack',
      ({ data }) => [output({ id: `${data('Secret', 'db').password ?? ''}${data('ConfigMap', 'input').host}` })], [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['a Secret is deleted, and the chart takes a second choice that has changed too', 'FallBack',
      ({ data }) => [output({ value: data('Secret', 'db').password ?? data('ConfigMap', 'input').host })], [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['the absence of a Secret switches a field on', 'FallBack',
      ({ get }) => [output(get('v1/Secret', 'db') ? {} : { ALLOW_EMPTY_PASSWORD: 'yes' })], [DB], (world) => world.delete(DB)],
    ['the chart brings its own Secret in place of a deleted one', 'FallBack',
      ({ get, has }) => [output({ monitored: String(has('example.com')) }), !get('v1/Secret', 'db') && secret('built-in')],
      [DB], (world) => world.delete(DB)],
    ['the chart ranges over keys, and one goes', 'FallBack', ({ data }) => [output(data('ConfigMap', 'input'))], [INPUT],
      (world) => world.put(configMap('input', { host: 'alpha' }))],
    ['only a hook takes the lost value, beside a change', 'FallBack', MIGRATION, [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['only a hook that only upgrades have takes it', 'FallBack',
      (helm) => (helm.isUpgrade ? MIGRATION(helm) : MIGRATION(helm).slice(0, 1)), [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['a backup hook goes with its Secret, beside a change', 'FallBack',
      (helm) => [...HOST(helm), helm.get('v1/Secret', 'db') && hook(job('backup'))], [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['a backup hook goes with a key of a Secret that is made again, beside a change', 'FallBack',
      (helm) => [...HOST(helm), helm.data('Secret', 'db').password && hook(job('backup'))], [DB, INPUT],
      (world) => world.delete(DB).put(secret('db', { user: 'me' })).put(input({ host: 'beta' }))],
    ['only a checksum takes the lost value', 'FallBack',
      ({ data }) => [deployment('web', {}, { sum: sum(data('Secret', 'db').password ?? '') })], [DB], (world) => world.delete(DB)],
    ['a member loses a label, and a default takes its place', 'FallBack',
      ({ list }) => [output({ zones: list('v1/Node').map(({ metadata }) => metadata.labels?.zone ?? 'default').join() })],
      [node('n1', { zone: 'east' }), node('n2', { zone: 'west' })], (world) => world.put(node('n2', {}))],
    ['a member loses a label that has no value', 'FallBack', QUORUM, NODES, (world) => world.put(node('n3', {}))],
    ['an input points the chart at one that is not there', 'FallBack', POINTER, [input({ host: 'db' }), DB],
      (world) => world.put(input({ host: 'typo' }))],
    ['a list is emptied', 'FallBack', QUORUM, NODES, (world) => world.delete(...NODES)],
    ['the last member that matters goes', 'FallBack', JOINED, NODES, (world) => world.delete(...NODES.slice(0, 3))],
    ['the last member that matters goes, and the list still has an input that is read by name', 'FallBack', PEERS,
      [peer('p1'), INPUT], (world) => world.delete(peer('p1'))],
    ['an array is emptied', 'FallBack', ADDRESSES, [lb({ ip: '127.77.0.1' })], (world) => world.put(lb())],
    ['an item loses a value', 'FallBack', ADDRESSES, [lb({ ip: '1' }, { ip: '2' })], (world) => world.put(lb({ ip: '1' }, {}))],
    ['a key goes from a YAML text', 'FallBack', SETTINGS, [YAML], (world) => world.put(input({ host: 'issuer: first' }))],
    ['a key goes from a YAML text, and another changes', 'FallBack', SETTINGS, [YAML],
      (world) => world.put(input({ host: 'issuer: second' }))],
    ['a value is emptied in JSON, of which the chart refuses an empty text', 'FallBack', LOGIN, [input({ host: '{"user": "me", "password": "a/b"}' })],
      (world) => world.put(input({ host: '{"user": "me", "password": ""}' }))],
    ['a value is emptied in YAML, of which the chart refuses an empty text', 'FallBack', LOGIN, [input({ host: 'user: me\npassword: a/b\nport: 1' })],
      (world) => world.put(input({ host: 'user: me\npassword:\nport: 1' }))],
    ['a value is emptied in YAML, by null, of which the chart refuses an empty text', 'FallBack', LOGIN, [input({ host: 'db:\n  password: a/b\n  user: me' })],
      (world) => world.put(input({ host: 'db:\n  password: null\n  user: me' }))],
    ['a nested value is emptied, beside another of the same name', 'FallBack', LOGIN, [input({ host: 'db:\n  user: me\n  password:\n    a/b\n  x: {password: y}' })],
      (world) => world.put(input({ host: 'db:\n  user: me\n  password:\n  x: {password: y}' }))],
    ['a value is emptied in an INI text', 'FallBack',
      ({ data, required }) => [output({ url: `db://me:${/password = (.*)/.exec(required(data('ConfigMap', 'input').host))![1]}@db` })],
      [input({ host: 'user = me\npassword = a/b' })], (world) => world.put(input({ host: 'user = me\npassword = ' }))],
    ['a nested key goes from a YAML text, and the chart takes another of its values', 'FallBack',
      ({ data }) => { const { namespace, cluster } = fromYaml(data('ConfigMap', 'input').host); return [output({ host: namespace?.host ?? cluster?.root })]; },
      [text('cluster:\n  root: example\nnamespace:\n  etcd: x\n  host: tenant')], (world) => world.put(text('cluster:\n  root: example\nnamespace:\n  etcd: x'))],
    ['a Secret is made again without a key, and the chart takes another of its keys', 'FallBack',
      ({ data }) => [output({ value: data('Secret', 'db').password ?? data('Secret', 'db').user })], [DB],
      (world) => world.delete(DB).put(secret('db', { user: 'me' }))],
    ['an input is no longer ready, and a placeholder takes the place of its value', 'FallBack',
      ({ get }) => { const { status } = get('v1/Bucket', 'b'); return [output({ bucket: status.ready ? status.name : 'pending' })]; },
      [thing('v1/Bucket', 'b', { status: { ready: true, name: 'backups' } })],
      (world) => world.put(thing('v1/Bucket', 'b', { status: { ready: false, name: 'backups' } }))],
    ['a comment after a number makes it 0', 'FallBack', ({ data }) => [output({ max: String(Number(data('ConfigMap', 'input').size) || 0) })],
      [input({ size: '100' })], (world) => world.put(input({ size: '100 # per pod' }))],
    ['a member loses its value, and a new member comes to stand beside it', 'FallBack',
      ({ list }) => [output({ zones: list('v1/Node').map(({ metadata }) => metadata.labels?.zone ?? '').join() })],
      [node('n1', { zone: 'east' })], (world) => world.put(node('n1', {}), node('n2', { zone: 'west' }))],
    ['a typo breaks a YAML text', 'FallBack', SETTINGS, [YAML], (world) => world.put(input({ host: 'auth: [oidc\nissuer: first' }))],
    ['a CRD that the chart asks about is deleted', 'FallBack', ({ has }) => [output({ tls: has('example.com') ? 'on' : 'off' })], [],
      (world) => world.groups.clear(), ['example.com']],
    ['a choice goes to the default branch', 'FallBack',
      ({ data }) => [output({ cores: data('ConfigMap', 'input').size === 'large' ? '8' : '2' })], [INPUT],
      (world) => world.put(input({ size: 'small' }))],
    ['an object goes with its input', 'Remove', ({ get }) => [output({}), get('v1/Secret', 'db') && configMap('client')], [DB],
      (world) => world.delete(DB)],
  ],
  'a check that the chart refuses': [
    ['a backup hook goes with its Secret, beside a change', 'Unproven',
      (helm) => [...STRICT(helm), helm.get('v1/Secret', 'db') && hook(job('backup'))], [DB, INPUT],
      (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ['a Secret is deleted, and the chart takes a second choice that has changed too', 'FallBack Unproven Unproven',
      (helm) => [...STRICT(helm).slice(1), output({ value: helm.data('Secret', 'db').password ?? helm.data('ConfigMap', 'input').host })],
      [DB, INPUT], (world) => world.delete(DB).put(input({ host: 'beta' }))],
    ["a hook goes once the release's own marker exists", 'force',
      (helm) => [...STRICT(helm), configMap('marker'), !helm.get('v1/ConfigMap', 'marker') && hook(job('setup'))],
      [DB, INPUT], (world) => world.delete(DB).delete(output({}))],
    ['a hook that has never run may depend on a marker', 'Unproven',
      (helm) => [...STRICT(helm), !helm.get('v1/Secret', 'db') && hook(job('migrate'))], [INPUT],
      (world) => world.put(input({ host: 'beta' }))],
  ],
  'a shorter list': [
    ['a text that the chart splits and joins goes from three members to one', 'wait FallBack FallBack',
      ({ data }) => [output({ all: data('ConfigMap', 'input').host.split(',').join() })], [text('db1,db2,db3')], (world) => world.put(text('db1'))],
    ['a Node is cordoned', 'wait FallBack FallBack',
      ({ list }) => [output({ n: String(list('v1/Node').filter((n) => !n.spec?.unschedulable).length) })],
      NODES, (world) => world.put({ ...node('n1'), spec: { unschedulable: true } })],
    ['a master goes, and the same text lists the other Nodes', 'wait wait FallBack',
      (helm) => [output({ conf: `masters=${masters(helm).join()}\nall=${helm.list('v1/Node').map((n) => n.metadata.name).join()}` })],
      NODES, (world) => world.delete(node('n3'))],
    ['a master goes, in a chart that requires a Node', 'wait wait FallBack',
      (helm) => { helm.required(helm.list('v1/Node').length); return [output({ conf: `servers ${masters(helm).join(' ')};` })]; },
      NODES, (world) => world.delete(node('n3'))],
    ['two lines go from the middle of a file', 'wait wait FallBack',
      (h) => [output({ c: `upstream {\n${masters(h).map((n) => `server ${n}:443;`).join('\n')}\n}\nserver {\nlisten 443;\n}` })],
      NODES, (world) => world.delete(node('n3'), node('n2'))],
    ['an array loses an item', 'wait FallBack FallBack', ADDRESSES, [lb({ ip: '1' }, { ip: '2' })], (world) => world.put(lb({ ip: '2' }))],
    ['a text goes from three members to one', 'wait FallBack FallBack', SERVERS, [input({ host: 'db1,db2,db3' })],
      (world) => world.put(input({ host: 'db1' }))],
    ['a master is deleted', 'wait wait FallBack', QUORUM, NODES, (world) => world.delete(node('n3'))],
    ['a master is deleted, and a worker joins', 'wait wait FallBack', JOINED, NODES,
      (world) => world.delete(node('n3')).put(node('n4', {}))],
    ['a member is deleted, and an input that is read by name joins the list', 'wait FallBack FallBack', PEERS,
      [peer('p1'), peer('p2')], (world) => world.delete(peer('p2')).put(INPUT)],
    ['two masters are deleted, and one joins', 'wait wait FallBack', JOINED, NODES,
      (world) => world.delete(node('n2'), node('n3')).put(node('n4'))],
    ['the last master is replaced', 'force', (helm) => [output(Object.fromEntries(masters(helm).map((name) => [name, 'up'])))],
      NODES, (world) => world.delete(node('n3')).put(node('n4'))],
    ['the first master is replaced', 'force force FallBack', JOINED, NODES, (world) => world.delete(node('n1')).put(node('n4'))],
    ['two addresses are replaced by one', 'force FallBack FallBack', ADDRESSES, [lb({ ip: '127.77.0.1' }, { ip: '127.77.0.2' })],
      (world) => world.put(lb({ ip: '127.77.1.3' }))],
  ],
  'a change or an arrival': [
    ['a value in a YAML text gains a last newline', 'force', SETTINGS, [text('issuer: v12')], (world) => world.put(text('issuer: "v12\\n"'))],
    ['a late input points the chart at a Service that has long been there', 'force force Unproven',
      ({ data, get }) => [thing('example.com/v1/Target', 'one', { spec: { ip: data('ConfigMap', 'input').host ? get('v1/Service', 'lb').status.ingress[0].ip : 'none' } })],
      [lb({ ip: 'a1' })], (world) => world.put(INPUT)],
    ['a Secret arrives empty, and a default replaces a password', 'FallBack',
      ({ get, data }) => [secret('copy', { password: get('v1/Secret', 'db') ? (data('Secret', 'db').password ?? 'changeme') : 'from-values' })],
      [], (world) => world.put(secret('db'))],
    ['every Node is cordoned, and a default takes their place', 'FallBack',
      ({ list }) => [output({ n: list('v1/Node').filter((n) => !n.spec?.unschedulable).map((n) => n.metadata.name).join() || 'localhost' })],
      [node('n1'), node('n2')], (world) => world.put(...['n1', 'n2'].map((n) => ({ ...node(n), spec: { unschedulable: true } })))],
    ['a stray CRD takes three variables away, and adds one', 'Remove',
      ({ has }) => [deployment('db', { env: [{ name: 'A', value: 'a' }, ...(has('openshift.io') ? [{ name: 'OPENSHIFT', value: 'yes' }] : [{ name: 'TLS', value: 'on' }, { name: 'PASSWORD', value: 'x' }, { name: 'UID', value: '1001' }])] })],
      [], (world) => world.groups.add('openshift.io')],
    ['a late Secret lowers a port', 'force',
      ({ get }) => [output({ port: get('v1/Secret', 'db') ? '443' : '8080' })],
      [], (world) => world.put(DB)],
    ['a certificate that the chart indents is rotated', 'force',
      ({ data }) => [output({ conf: `ca: |\n  ${data('Secret', 'db').password.replaceAll('\n', '\n  ')}` })],
      [secret('db', { password: pem('a') })], (world) => world.put(secret('db', { password: pem('b') }))],
    ['a certificate that the chart copies is rotated', 'force',
      COPY,
      [secret('db', { password: pem('a') })], (world) => world.put(secret('db', { password: pem('b') }))],
    ['a key with slashes is rotated in a JSON text', 'force',
      ({ data }) => [output({ key: JSON.parse(data('ConfigMap', 'input').host).key })],
      [text('{"key":"wJal/K7MD+bPx/fiCY"}')], (world) => world.put(text('{"key":"Zq81/+ttU0pLm"}'))],
    ['a JSON list grows', 'force FallBack FallBack',
      ({ data }) => [output({ conf: fromYaml(data('ConfigMap', 'input').host).map((h: string) => `server ${h};`).join('\n') })],
      [text('["a1","b1"]')], (world) => world.put(text('["a1","b1","c1"]'))],
    ['a password is rotated', 'force', URL, [DB, INPUT], (world) => world.put(secret('db', { user: 'me', password: 'a-b/c!' }))],
    ['a part of a URL changes, in a chart that lists its own objects', 'force', (helm) => [...URL(helm), ...helm.list('v1/ConfigMap').slice(0, 0)],
      [DB, INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['a key that is not used goes, and another changes', 'force', URL, [DB, INPUT], (world) => world.put(secret('db', { password: 'other' }))],
    ['an input changes, beside one that never comes', 'force', HOST, [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['an input comes late, beside one that never comes', 'force', HOST, [], (world) => world.put(INPUT)],
    ["an input is set to the chart's default", 'force', COPY, [DB], (world) => world.put(secret('db', { password: 'changeme' }))],
    ['an input points the chart at another that is there', 'force', POINTER,
      [input({ host: 'db' }), DB, secret('new', { password: 'other' })], (world) => world.put(input({ host: 'new' })).delete(DB)],
    ['a value changes in a YAML text', 'force', SETTINGS, [YAML], (world) => world.put(input({ host: 'auth: oidc\nissuer: second' }))],
    ['a required URL changes, from which the chart cuts the host', 'force',
      ({ data, required }) => [output({ host: required<string>(data('ConfigMap', 'input').host).split('//')[1] })],
      [input({ host: 'https://alpha' })], (world) => world.put(input({ host: 'https://beta' }))],
    ['a switch is turned off, and the chart lowers a number', 'FallBack', ({ data }) => [output({ replicas: data('ConfigMap', 'input').on === 'true' ? '3' : '1' })],
      [INPUT], (world) => world.put(input({ on: 'false' }))],
    ['a switch that the chart copies is turned off', 'force', ({ data }) => [output({ on: data('ConfigMap', 'input').on })],
      [INPUT], (world) => world.put(input({ on: 'false' }))],
    ['a switch is turned on', 'force', ({ data }) => [output({ replicas: data('ConfigMap', 'input').on === 'true' ? '3' : '1' })],
      [input({ on: 'false' })], (world) => world.put(INPUT)],
    ['two hosts change places, in a chart that lists the keys of a map elsewhere', 'force',
      ({ data, keys }) => [output({ hosts: data('ConfigMap', 'input').host, error: keys({ x: 1, y: 2 }).join() })],
      [input({ host: 'db1,db2' })], (world) => world.put(input({ host: 'db2,db1' }))],
    ['a CA leaves a bundle that is copied whole', 'force FallBack FallBack', HOST, [input({ host: 'first ca\nsecond ca' })],
      (world) => world.put(input({ host: 'second ca' }))],
    ["a load balancer's ip is replaced by a hostname", 'force FallBack FallBack', ADDRESSES, [lb({ ip: '127.77.0.1' })],
      (world) => world.put(lb({ hostname: 'lb.example' }))],
    ['a master joins', 'force', QUORUM, NODES, (world) => world.delete(node('worker')).put(node('n4'))],
    ['a worker gets the label', 'force FallBack FallBack', JOINED, NODES, (world) => world.put(node('worker'))],
    ['a text gains a member', 'force FallBack FallBack', SERVERS, [input({ host: 'db1,db2' })], (world) => world.put(input({ host: 'db1,db2,db3' }))],
    ['an API comes late, beside an input that never comes', 'force',
      ({ get, has }) => [output({ monitored: String(has('example.com')), tls: String(!!get('v1/Secret', 'optional')) })], [],
      (world) => world.groups.add('example.com')],
    ['a late input brings an object with a default in it', 'force',
      ({ get, data }) => [output({}), get('v1/Secret', 'db') && configMap('client', { region: data('ConfigMap', 'input').host ?? 'us' })],
      [], (world) => world.put(DB)],
    ['Kubernetes is upgraded', 'force', ({ kubeVersion }) => [job('tool', {}), output({ image: `kubectl:${kubeVersion}` })], [],
      (world) => (world.kubeVersion = '1.35.0')],
    ['an input arrives that only an upgrade looks up', 'force',
      ({ data, isUpgrade }) => [output({ host: (isUpgrade && data('ConfigMap', 'input').host) || 'none' })], [], (world) => world.put(INPUT)],
    ['an object is deleted, beside an input that never comes', 'force', HOST, [INPUT], (world) => world.delete(output({}))],
    ['a Secret that is a hook, and that the pods read, changes', 'force', HOOK_SECRET, [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['that Secret is deleted', 'force', HOOK_SECRET, [INPUT], (world) => world.delete(secret('env'))],
    ['the version changes before a timestamp', 'force',
      ({ data, now }) => [deployment('web', { image: `app:${data('ConfigMap', 'input').host}-${now()}` })],
      [input({ host: '1.2.3' })], (world) => world.put(input({ host: '1.9.0' }))],
    ['an input changes under a checksum that also covers a kept password', 'force force sync',
      ({ data, randAlphaNum }) => [
        secret('own', { password: data('Secret', 'own').password ?? randAlphaNum() }),
        deployment('web', {}, { sum: sum((data('Secret', 'own').password ?? randAlphaNum()) + data('ConfigMap', 'input').host) }),
      ], [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['an object is deleted, beside a checksum of a kept password without which the chart refuses to upgrade', 'force',
      ({ data, randAlphaNum, required, isUpgrade }) => {
        const password = () => (isUpgrade ? required<string>(data('Secret', 'own').password) : (data('Secret', 'own').password ?? randAlphaNum()));
        return [secret('own', { password: password() }), deployment('web', {}, { sum: sum(password()) }), output({})];
      }, [], (world) => world.delete(output({}))],
    ['an input changes beside a Job that is named after a token that the install could not yet look up', 'force',
      (helm) => [...HOST(helm), secret('own', { token: helm.data('Secret', 'own').token ?? helm.randAlphaNum() }),
        job(`join-${sum(helm.data('Secret', 'own').token ?? '').slice(0, 6)}`)],
      [INPUT], (world) => world.put(input({ host: 'beta' }), { ...job(`join-${sum('').slice(0, 6)}`), status: { phase: 'Succeeded' } })],
    ['a stray CRD takes fields away', 'Remove',
      ({ has }) => [deployment('db', { securityContext: has('openshift.io') ? { runAsNonRoot: true } : { runAsNonRoot: true, runAsUser: 1001, fsGroup: 1001 } })],
      [], (world) => world.groups.add('openshift.io')],
    ['an arrival replaces a URL in a custom resource, and switches TLS on', 'force',
      ({ data }) => [thing('example.com/v1/Target', 'one', { spec: {
        url: data('ConfigMap', 'input').host ? `https://${data('ConfigMap', 'input').host}` : 'http://local:8333', tls: !!data('ConfigMap', 'input').host,
      } })], [], (world) => world.put(INPUT)],
    ['a host with a port changes in a JSON text, to a word that the chart has too', 'force',
      ({ data }) => [output({ size: JSON.parse(data('ConfigMap', 'input').host).endpoint.split('//')[1] })],
      [input({ host: '{"endpoint":"https://s3.example"}' })], (world) => world.put(input({ host: '{"endpoint":"https://s3.size.example:8443"}' }))],
    ['an arrival replaces an image', 'Unproven', ({ get }) => [deployment('web', { image: get('v1/Secret', 'db') ? 'other' : 'app' })], [],
      (world) => world.put(DB)],
  ],
  'a generated value or data': [
    ['a key arrives in place of a generated password, which is rendered only while its Secret exists', 'Regenerate',
      ({ data, get, randAlphaNum }) => [output({}), get('v1/Secret', 'db') && secret('own', { password: data('Secret', 'db').password || data('Secret', 'own').password || randAlphaNum() })],
      [secret('db', { user: 'me' })], (world) => world.put(DB)],
    ['a Secret arrives in place of a generated password, under a switch in an input that changes', 'Regenerate',
      ({ data, randAlphaNum }) => [output({}), data('ConfigMap', 'input').on === 'true' && secret('own', { password: data('Secret', 'db').password ?? data('Secret', 'own').password ?? randAlphaNum() })],
      [INPUT], (world) => world.put(DB, text('beta'))],
    ['a claim is swapped while the pod gains a volume', 'RecreateData',
      ({ data }) => { const d = data('ConfigMap', 'input'); return [deployment('web', { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: d.host ?? 'local' } }, ...(d.host ? [{ name: 'ca', configMap: { name: 'ca' } }] : [])] })]; },
      [], (world) => world.put(INPUT)],
    ['a mount of a claim gains a subPath', 'RecreateData',
      ({ data }) => [statefulSet({ template: { spec: { containers: [{ name: 'db', volumeMounts: [{ name: 'data', mountPath: '/data', subPath: data('ConfigMap', 'input').host }] }] } } })],
      [], (world) => world.put(INPUT)],
    ['a Secret arrives empty in place of a generated password', 'Regenerate', EXISTING_OR_KEPT, [], (world) => world.put(secret('db'))],
    ['a Secret arrives filled in place of a generated password', 'Regenerate', EXISTING_OR_KEPT, [], (world) => world.put(DB)],
    ['a Secret that has always been there is rotated', 'force Regenerate Regenerate', EXISTING_OR_KEPT, [DB],
      (world) => world.put(secret('db', { password: 'other' }))],
    ['a password is rotated under htpasswd', 'force', HASHED, [DB], (world) => world.put(secret('db', { password: 'other' }))],
    ['a password is lost under htpasswd', 'FallBack', HASHED, [DB], (world) => world.put(secret('db', { user: 'me' }))],
    ['an input changes beside the htpasswd of a fixed password, and its checksum', 'force',
      (helm) => [...HOST(helm), configMap('auth', { users: `me:${helm.htpasswd('fixed')}` }), deployment('web', {}, { sum: sum(helm.htpasswd('fixed')) })],
      [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['an input changes beside the htpasswd of a random password', 'Regenerate',
      (helm) => [...HOST(helm), configMap('auth', { users: `me:${helm.htpasswd(helm.randAlphaNum())}` })],
      [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['a ConfigMap with a kept id is deleted', 'Regenerate',
      ({ data, randAlphaNum }) => [output({ id: data('ConfigMap', 'output').id ?? randAlphaNum() })], [], (world) => world.delete(output({}))],
    ['an input changes beside a random password in env', 'Regenerate',
      (helm) => [...HOST(helm), deployment('web', { env: [{ name: 'PASSWORD', value: helm.randAlphaNum() }] })], [INPUT],
      (world) => world.put(input({ host: 'beta' }))],
    ['an input changes beside a random annotation, the time and the revision', 'force',
      (helm) => [...HOST(helm), deployment('web', { at: helm.now(), n: helm.revision }, { roll: helm.randAlphaNum() })], [INPUT],
      (world) => world.put(input({ host: 'beta' }))],
    ['an object is deleted, and a value that only the install looks up would become auto', 'FallBack',
      ({ data, isUpgrade }) => [output({ host: isUpgrade ? 'auto' : data('ConfigMap', 'input').host }), configMap('plain')], [INPUT],
      (world) => world.delete(configMap('plain'))],
    ['an input changes, and an upgrade would empty a password', 'FallBack',
      (helm) => [...HOST(helm), secret('own', { password: helm.isUpgrade ? '' : 'initial' })], [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['the replicas of a database rise', 'force', REPLICAS, [input({ size: '3' })], (world) => world.put(input({ size: '5' }))],
    ['the replicas of a database fall', 'RecreateData', REPLICAS, [input({ size: '3' })], (world) => world.put(input({ size: '2' }))],
    ['an input arrives and sets the replicas of a database to 0', 'RecreateData',
      ({ data }) => [statefulSet({ replicas: data('ConfigMap', 'input').size && Number(data('ConfigMap', 'input').size) })], [],
      (world) => world.put(input({ size: '0' }))],
    ['one of the databases of a custom resource is replaced', 'RecreateData',
      ({ data }) => [thing('example.com/v1/Store', 'one', { spec: { storage: { size: '1Gi' }, databases: data('ConfigMap', 'input').host.split(',') } })],
      [text('orders,users')], (world) => world.put(text('orders,userz'))],
    ['a newline makes them 0', 'FallBack+RecreateData', REPLICAS, [input({ size: '3' })], (world) => world.put(input({ size: '3\n' }))],
    ['an input scales a Deployment to 0', 'Unproven',
      ({ data }) => [thing('apps/v1/Deployment', 'web', { spec: { replicas: Number(data('ConfigMap', 'input').size) } })],
      [input({ size: '3' })], (world) => world.put(input({ size: '0' }))],
    ['a kept claim is named after an input', 'RecreateData',
      ({ data }) => [
        thing('v1/PersistentVolumeClaim', `data-${data('ConfigMap', 'input').host}`, { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } }),
        deployment('web', { volumes: [{ persistentVolumeClaim: { claimName: `data-${data('ConfigMap', 'input').host}` } }] }),
      ], [INPUT], (world) => world.put(input({ host: 'beta' }))],
    ['a custom resource that asks for storage is deleted', 'RecreateData',
      () => [thing('example.com/v1/Store', 'one', { spec: { storage: { size: '1Gi' } } })], [], (world) => world.delete(thing('example.com/v1/Store', 'one'))],
    ['a custom resource that owns a claim is deleted', 'RecreateData', () => [STORE], [CLAIM], (world) => world.delete(STORE)],
    ['its claim goes with it', 'RecreateData', () => [STORE], [CLAIM, storeCrd({ properties: { storageClassName: {} } })],
      (world) => world.delete(STORE, CLAIM)],
    ['a custom resource whose schema allows anything is deleted, and has owned no claim', 'force force RecreateData', () => [STORE],
      [storeCrd({ 'x-kubernetes-preserve-unknown-fields': true })], (world) => world.delete(STORE)],
    ['a custom resource whose schema has no storage is deleted', 'force', () => [STORE], [storeCrd({ properties: { port: {} } })],
      (world) => world.delete(STORE)],
  ],
};

function verdictOf({ state, plan, shrunk }: Json): string {
  if (state !== 'stale') return state === 'fresh' ? 'sync' : state;
  const codes = [...new Set(plan.holds.map(({ code }: Json) => code))].sort();
  return codes.join('+') || (shrunk.length > 0 ? 'wait' : 'force');
}

async function changed(...[, , chart, inputs, change, groups = []]: Case) {
  const world = await World.install(chart, inputs, {}, groups);
  world.words = `${[HOST, MIGRATION, masters, LOGIN, URL, STRICT].filter(({ name }) => String(chart).includes(name))}`;
  const baseline = await world.trace();
  expect(baseline.state).toBe('fresh');
  change(world);
  const { inputs: found, apis, tolerated, claimOwners } = baseline;
  return { world, baseline: { inputs: found, apis, tolerated, claimOwners } };
}

describe.each(Object.entries(CASES))('%s', (_, cases) => {
  test.each(cases.map((row) => [row[0], row[1], row] as const))('when %s: %s', async (_, verdicts, row) => {
    const { world, baseline } = await changed(...row);
    const traces = [];
    for (const recall of MEMORIES) traces.push(await world.trace({ baseline: recall(baseline) }));
    expect(traces.map(verdictOf).join(' ')).toBe(
      verdicts.includes(' ') ? verdicts : Array(3).fill(verdicts).join(' '),
    );
    expect(JSON.stringify(traces.map(({ plan }) => plan))).not.toMatch(/hunter2|aHVudGVyMg/);

    // An approval survives a restart, and so does a plan that was shown to be safe.
    const [first, afterRestart] = traces as Json[];
    const later = await world.trace({ baseline: restarted({ ...baseline, proven: first.proven }) });
    expect([verdictOf(later), later.plan!.id]).toEqual([
      verdictOf(first.proven ? first : afterRestart),
      first.plan.id,
    ]);
    const allow = [...DEFAULT_POLICY.allow, ...first.plan.holds.map(({ code }: Json) => allowWordOf(code))];
    expect((await world.trace({ baseline }, { allow })).holds).toEqual([]);
  });
});

test('a hold names what is missing, as far as that is known', async () => {
  const detailsAfter = async (change: Case[4]) => {
    const { world, baseline } = await changed('', '', COPY, [DB], change);
    const traces = [await world.trace({ baseline }), await world.trace()];
    return traces.map(({ plan }) => plan!.holds[0]!.detail);
  };
  expect(await detailsAfter((world) => world.delete(DB))).toEqual(
    Array(2).fill(expect.stringContaining('Secret/shop/db')),
  );
  expect((await detailsAfter((world) => world.put(secret('db'))))[0]).toMatch(/`password`.*Secret\/shop\/db/);
});

test('a plain change costs one render and one experiment, and random output in sync three renders', async () => {
  const plain = await changed('', '', URL, [DB, INPUT], (world) => world.put(input({ host: 'beta' })));
  plain.world.renders = 0;
  await plain.world.trace({ baseline: plain.baseline });
  const random = await World.install(
    (helm) => [...HOST(helm), secret('own', { key: helm.randAlphaNum(), at: helm.now() })],
    [INPUT],
  );
  expect([plain.world.renders, (await random.trace()).state, random.renders]).toEqual([2, 'fresh', 3]);
});

test('a difference that no input explains is held', async () => {
  const { world, baseline } = await changed('', '', HOST, [INPUT], () => {});
  world.chart = (helm) => [...HOST(helm), configMap('from-a-subchart')];
  expect([await world.trace({ baseline }), await world.trace()].map(verdictOf)).toEqual([
    'FallBack',
    'FallBack',
  ]);
});

test('a Job that is named after the revision is planned as one that goes and one that runs', async () => {
  const chart: Chart = (helm) => [...HOST(helm), job(`seed-${helm.revision}`)];
  const { world, baseline } = await changed('', '', chart, [INPUT], (each) =>
    each.put(input({ host: 'beta' })),
  );
  world.put({ ...job('seed-1'), status: { conditions: [{ type: 'Complete', status: 'True' }] } });
  const { plan } = await world.trace({ baseline });
  expect(plan!.holds).toEqual([]);
  expect(plan!.sideEffects.map(({ action, name }) => `${action} ${name}`).sort()).toEqual([
    'Add seed-2',
    'Remove seed-1',
  ]);
});

test('a newline that is taken off a value in a YAML text is a change', async () => {
  const chart: Chart = ({ data }) => [output(fromYaml(data('ConfigMap', 'input').host))];
  const { world, baseline } = await changed('', '', chart, [input({ host: 'password: "abc\\n"' })], (each) =>
    each.put(input({ host: 'password: abc' })),
  );
  expect(verdictOf(await world.trace({ baseline }))).toBe('force');
});

test('a change is forced, and a loss held, even if the baseline was taken after it', async () => {
  const verdictAfter = async (change: Case[4]) => {
    const { world } = await changed('', '', COPY, [DB], change);
    const { inputs, apis } = await world.trace();
    return verdictOf(await world.trace({ baseline: { inputs: inputs!, apis } }));
  };
  expect(await verdictAfter((world) => world.put(secret('db', { password: 'other' })))).toBe('force');
  expect(await verdictAfter((world) => world.put(secret('db', { user: 'me' })))).toBe('FallBack');
});

test('a time is noise, however its numbers line up with those of the stored time', async () => {
  let clock = '2027-01-41-27';
  const chart: Chart = (helm) => [
    ...HOST(helm),
    configMap('at', {
      at: helm
        .now()
        .replace(/^2026.*/, clock)
        .replace(/^20[34].*(\d\d)$/, '$&-$1'),
    }),
  ];
  const { world, baseline } = await changed('', '', chart, [INPUT], (each) =>
    each.put(input({ host: 'beta' })),
  );
  for (clock of ['2027-41-27-59', '2027-02-01-41', '2027-27-01-01'])
    expect(verdictOf(await world.trace({ baseline }))).toBe('force');
});
