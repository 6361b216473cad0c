import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compileGate } from '../../../src/gates/cluster-gate/compile.js';
import { parseSpec } from '../../../src/gates/cluster-gate/spec.js';
import { BLANK } from '../../../src/report/model.js';
import { clusterGateStatus } from '../../../src/report/cluster-gate-status.js';
import { ApiError, type Json } from '../../support/api.js';
import { clusterGate, clusterGateCrd, example, EXAMPLES } from '../../support/cluster-gates.js';
import { Cluster } from '../../support/cluster.js';
import { installCrds } from '../../support/crds.js';
import { INVALID_SPECS, VALID_SPECS } from '../../support/gate-specs.js';
import { output } from '../../support/processes.js';

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
  await installCrds(cluster.api, [clusterGateCrd()]);
});

afterAll(() => cluster?.stop());

/** The spec as it would be stored, or undefined if it is refused. Validation is strict, as kubectl's is. */
async function admitted(spec: Json): Promise<Json> {
  const path = '/apis/rendergate.dev/v1alpha1/clustergates?dryRun=All&fieldValidation=Strict';
  try {
    return (await cluster.api.request('POST', path, clusterGate('trial', spec))).spec;
  } catch (error) {
    if (error instanceof ApiError && [400, 422].includes(error.status)) return undefined;
    throw error;
  }
}

const compiles = (spec: Json) => 'gate' in compileGate('trial', spec, { canForce: () => true });
const kubectl = (...args: string[]) =>
  output('kubectl', [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${cluster.dir}/cache`, ...args]);

test.each(Object.entries(VALID_SPECS))(
  'the CRD accepts %s, with the defaults of the parser',
  async (_, spec) => {
    expect({ given: {}, ...(await admitted(spec)) }).toEqual(parseSpec(spec));
  },
);

test.each(INVALID_SPECS)('the CRD refuses what the parser refuses with "%s"', async (_, spec) => {
  expect(await admitted(spec)).toBeUndefined();
});

test.each(readdirSync(EXAMPLES).filter((file) => file.endsWith('.yaml')))(
  'the CRD and the parser accept examples/%s',
  async (file) => {
    const { spec } = example(file.replace(/\.yaml$/, ''));
    expect(await admitted(spec)).toBeDefined();
    expect(compiles(spec)).toBe(true);
  },
);

test('the CRD and the parser agree on any mix of fields', async () => {
  const some = (fields: Record<string, Json[]>) =>
    fc.record(
      Object.fromEntries(
        Object.entries(fields).map(([key, values]) => [key, fc.constantFrom(undefined, ...values)]),
      ),
    );
  const fields = {
    apiGroup: [undefined, '', 'helm.toolkit.fluxcd.io'],
    kind: ['Secret', 'HelmRelease', 'ConfigMap'],
    namespace: [undefined, 'apps', '*'],
    name: ['shop'],
    selector: [undefined, {}, { matchLabels: { a: 'b' } }],
    where: [undefined, 'true'],
  };
  const entry = some({ ...fields, from: [undefined, undefined, '[]'] });
  const base = VALID_SPECS['a named release'];
  const specs = fc.oneof(
    fc.tuple(some(fields), some({ trace: [{}] })).map(([target, rest]) => ({ ...base, target, ...rest })),
    entry.map((a) => ({ ...base, given: { a } })),
    entry.map((first) => ({ ...base, expect: [first] })),
  );
  const answers = new Set<boolean>();
  await fc.assert(
    fc.asyncProperty(specs, async (spec) => {
      answers.add(compiles(spec));
      expect((await admitted(spec)) !== undefined).toBe(compiles(spec));
    }),
    { seed: 5, numRuns: 400 },
  );
  expect(answers.size).toBe(2);
});

test('a status with every field is stored whole, and kubectl shows its gist', async () => {
  const gate = await cluster.api.apply(clusterGate('shown', VALID_SPECS['a named release']));
  expect(gate.status).toEqual({ observedGeneration: -1 });
  const time = '2026-01-02T03:04:05.678Z';
  const ref = { apiGroup: '', kind: 'Secret', namespace: 'apps', name: 'shop' };
  const target = {
    ...BLANK,
    ...ref,
    standing: 'stale',
    reason: 'BackingOff',
    message: 'the last force was futile',
    missing: [{ ...ref, detail: 'has no data under a' }],
    unserved: [{ apiGroup: 'velero.io', kind: 'Restore' }],
    lastForce: { time, outcome: 'futile' },
    fruitlessForces: 1,
    nextAttempt: time,
    command: 'flux reconcile',
  } as const;
  const statusOf = (resource: Json) =>
    clusterGateStatus(resource, { name: 'shown', mode: 'Force', targets: [target] }, Date.now());

  expect(statusOf(await cluster.api.patchStatus(gate, statusOf(gate)))).toBeUndefined();
  expect(await kubectl('get', 'clustergates', '-o=wide')).toMatch(
    /^NAME +MODE +TARGETS +SATISFIED +READY +REASON +AGE +MESSAGE\nshown +Force +1 +0 +False +BackingOff +\d+s +.*futile/,
  );
});
