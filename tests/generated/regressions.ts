/** What the generator has found, shrunk. tests/api/generated.test.ts plays each. */
import type { Scenario } from './scenario.js';

const site = { input: 'ConfigMap/site', key: 'host' };
const copiesSite = { is: 'copy', from: site, to: 'config' } as const;
const newHost = { do: 'set', input: site.input, data: { host: 'two' } } as const;

export const REGRESSIONS: Record<string, Scenario> = {
  'a fresh release with a short checksum of its generated password is not forced': {
    idioms: [{ is: 'password', checksum: 4 }],
    inputs: {},
    steps: [],
  },
  'a force that brings back a CRD of crds/ has it in its plan': {
    idioms: [{ is: 'crds' }],
    inputs: {},
    steps: [{ do: 'deleteObject', object: 'CRD' }],
  },
  'a new address in a list is not missed across a restart': {
    idioms: [{ is: 'list', as: 'joined', to: 'env' }],
    inputs: {
      'Member/m1': { role: 'peer', address: 'one' },
      'Member/m2': { role: 'peer', address: 'longer' },
    },
    steps: [{ do: 'restart', meanwhile: [{ do: 'set', input: 'Member/m2', data: { address: 'two' } }] }],
  },
  'a lost address is held, although a new member has come': {
    idioms: [{ is: 'list', as: 'joinedOrDefault', to: 'config' }],
    inputs: { 'Member/m1': { role: 'peer', address: 'one' } },
    steps: [
      { do: 'set', input: 'Member/m1', data: { address: null } },
      { do: 'set', input: 'Member/m2', data: { role: 'peer', address: 'two' } },
    ],
  },
  'a variable that was empty is not taken for one that someone removed': {
    idioms: [{ is: 'copy', from: site, to: 'env' }],
    inputs: {},
    steps: [newHost],
  },
  'a loss that only a hook reads holds the next force': {
    idioms: [copiesSite, { is: 'hook', from: { input: 'Secret/auth', key: 'user' } }],
    inputs: { [site.input]: { host: 'one' }, 'Secret/auth': { user: 'admin' } },
    steps: [{ do: 'delete', input: 'Secret/auth' }, newHost],
  },
  'a hook that an input switches on is not taken for a migration that is no longer rendered': {
    idioms: [copiesSite, { is: 'hook', from: site, when: site }, { is: 'migration' }],
    inputs: {},
    steps: [newHost],
  },
  'an input that is read by name does not replace a lost member of the list that has it too': {
    idioms: [copiesSite, { is: 'list', as: 'joined', to: 'config' }],
    settings: { listOwnNamespace: true },
    inputs: { 'Member/m1': { role: 'peer', address: 'one' }, 'Member/m2': { role: 'peer', address: 'two' } },
    steps: [{ do: 'delete', input: 'Member/m2' }, newHost],
  },
  "a CRD is not replaced whole while it has another writer's annotation": {
    idioms: [copiesSite, { is: 'crds', upgrade: 'CreateReplace' }],
    settings: { clientSide: true },
    inputs: {},
    steps: [{ do: 'write', object: 'CRD', value: 'theirs', extra: true }, newHost],
  },
};
