import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { only, renderChart } from '../../support/chart.js';
import { ROOT } from '../../support/processes.js';

test('the pod names no user or group, so that OpenShift can pick them, and the image has a user that is not root', async () => {
  const pod = only(await renderChart({ trace: { enabled: true } }), 'Deployment').spec.template.spec;
  expect(JSON.stringify(pod)).not.toMatch(/runAsUser|runAsGroup|fsGroup|seLinuxOptions/);
  expect(pod.securityContext.runAsNonRoot).toBe(true);
  expect(
    readFileSync(join(ROOT, 'Dockerfile'), 'utf8')
      .match(/^USER .*/gm)
      ?.at(-1),
  ).toMatch(/^USER [1-9]\d*:/);
});

test("the NetworkPolicy lets it reach OpenShift's DNS", async () => {
  const { spec } = only(await renderChart({ networkPolicy: { enabled: true } }), 'NetworkPolicy');
  expect(spec.egress[0].ports).toEqual(
    expect.arrayContaining(['UDP', 'TCP'].map((protocol) => ({ protocol, port: 5353 }))),
  );
});
