import { expect, test } from '@jest/globals';
import type { Json } from '../../../support/api.js';
import { clusterGateCrd } from '../../../support/cluster-gates.js';

/** Every field under a schema, with its path. `*` is a map's key, and `[]` a list's item. */
function fieldsOf(schema: Json, path: string): [string, Json][] {
  if (schema.items) return fieldsOf(schema.items, `${path}[]`);
  if (schema.additionalProperties) return fieldsOf(schema.additionalProperties, `${path}.*`);
  return Object.entries(schema.properties ?? {}).flatMap(([key, field]) => [
    [`${path}.${key}`, field],
    ...fieldsOf(field, `${path}.${key}`),
  ]);
}

const { spec: crd } = clusterGateCrd();
const { spec, status } = crd.versions[0].schema.openAPIV3Schema.properties;
const fields = [...fieldsOf(spec, 'spec'), ...fieldsOf(status, 'status')];

const SELECTOR = 'matchLabels:object matchExpressions:array';
const REQUIREMENT = 'key operator values:array';
const REF = 'apiGroup kind namespace name';

/** Released fields by parent; a string unless a type follows. Add to it freely: a change or a removal breaks users. */
const RELEASED = {
  spec: 'target:object given:object when expect:array trace:object mode windows:array',
  'spec.target': `${REF} selector:object where`,
  'spec.target.selector': SELECTOR,
  'spec.target.selector.matchExpressions[]': REQUIREMENT,
  'spec.given.*': `${REF} cluster from selector:object keys:array where`,
  'spec.given.*.selector': SELECTOR,
  'spec.given.*.selector.matchExpressions[]': REQUIREMENT,
  'spec.expect[]': `${REF} cluster from keys:array where`,
  'spec.trace': 'allow:array deny:array dataKinds:array settle soak minReady',
  'spec.trace.dataKinds[]': 'apiGroup kind',
  'spec.windows[]': 'schedule duration timeZone',
  status:
    'observedGeneration:integer mode unrecorded:array conditions:array counts:object targets:array unserved:array',
  'status.conditions[]': 'type status reason message observedGeneration:integer lastTransitionTime',
  'status.counts':
    'targets:integer satisfied:integer waiting:integer unknown:integer ' +
    'stale:integer held:integer failed:integer',
  'status.targets[]':
    'namespace name cluster reason message missing:array missingCount:integer lastForce:object ' +
    'fruitlessForces:integer nextAttempt command approve notReady approval planId plan:object ' +
    'standing allowanceError haltedBy pauses:array mismatch:object',
  'status.targets[].pauses[]': 'on scope until invalid:boolean resume',
  'status.targets[].mismatch': 'revision:integer planId objects:array wouldBeHeld:boolean',
  'status.targets[].missing[]': `${REF} cluster detail stale:boolean`,
  'status.targets[].lastForce': 'time outcome planId cause approved:boolean leftFailing:boolean',
  'status.targets[].plan': 'causes:array holds:array restarts:array hooks:array notes:array dryRun',
  'status.targets[].plan.holds[]': 'message code object:object paths:array',
  'status.targets[].plan.holds[].object': REF,
};

test('the CRD has exactly the released names and fields', () => {
  expect(crd).toMatchObject({
    group: 'rendergate.dev',
    scope: 'Cluster',
    names: { kind: 'ClusterGate', plural: 'clustergates' },
    versions: [{ name: 'v1alpha1', served: true }],
  });
  const released = Object.entries(RELEASED).flatMap(([parent, names]) =>
    names.split(' ').map((name) => `${parent}.${name.includes(':') ? name : `${name}:string`}`),
  );
  expect(fields.map(([path, { type }]) => `${path}:${type}`).sort()).toEqual(released.sort());
});

test('kubectl explain has a description for every field', () => {
  expect(fields.filter(([, { description }]) => !description?.endsWith('.'))).toEqual([]);
});
