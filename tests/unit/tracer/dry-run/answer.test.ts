import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readAnswer } from '../../../../src/tracer/dry-run/answer.js';

test.each([
  [201, '', 'applied'],
  [429, 'slow down', 'try-again'],
  [500, 'Internal error occurred: failed calling webhook "a.example.com"', 'try-again'],
  [
    500,
    'failed to create typed patch object (a/b; apps/v1, Kind=Deployment): .spec.replicas: expected numeric',
    'refused',
  ],
  [400, 'admission webhook "a.example.com" does not support dry run', 'unsupported'],
  [400, 'admission webhook "a.example.com" denied the request: User "a" cannot patch', 'refused'],
  [
    403,
    'serviceaccounts "b" is forbidden: User "system:serviceaccount:a:b" cannot impersonate resource',
    'cannot-impersonate',
  ],
  [
    403,
    'configmaps "a" is forbidden: User "system:serviceaccount:a:b" cannot patch resource "configmaps"',
    'not-permitted',
  ],
  [
    403,
    'clusterroles.rbac.authorization.k8s.io "system:a" is forbidden: User "b" cannot patch resource',
    'not-permitted',
  ],
  [
    403,
    'roles.rbac.authorization.k8s.io "a" is forbidden: user "b" (groups=["c"]) is attempting to grant RBAC permissions',
    'not-permitted',
  ],
  [403, 'configmaps "a" is forbidden: exceeded quota: small', 'refused'],
  [404, 'namespaces "coming" not found', 'too-early'],
  [403, 'pods "a" is forbidden: no PriorityClass with name coming was found', 'too-early'],
  [404, 'namespaces "other" not found', 'refused'],
])('%d %s is %s', (status, message, type) => {
  expect(readAnswer(status, { message }, ['coming']).type).toBe(type);
});

test('a refusal repeats neither the message nor a key in brackets', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[a-z]{12}$/), fc.string(), (value, around) => {
      const causes = [
        { field: `spec.env[name="${value}"].value`, message: value },
        { field: `data[${value}]` },
      ];
      for (const [status, message] of [
        [422, around + value],
        [500, `failed to create typed patch object (a/b; /v1, Kind=Secret): .data[key="${value}"]: ${value}`],
      ] as const) {
        expect(
          JSON.stringify(readAnswer(status, { message, reason: 'Invalid', details: { causes } }, [])),
        ).not.toContain(value);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
