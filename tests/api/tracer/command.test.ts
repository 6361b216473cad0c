import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { bareRelease } from '../../support/cluster-gates.js';
import { READ_ONLY } from '../../support/cluster.js';
import { configMap, INPUT, inlineChart, secret } from '../../support/inline-chart.js';
import { output, tempDir } from '../../support/processes.js';
import { TraceBed, type App } from '../../support/trace-bed.js';
import { traceCommand, unknown } from '../../support/trace-command.js';

const OUTPUT = configMap('output', { value: '$input.value | default "none"' });

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start({ audit: true });
});
afterAll(() => bed?.stop());

const { trace, report } = traceCommand(() => bed);

describe('`rendergate trace`', () => {
  let app: App;
  beforeAll(async () => {
    app = await bed.install(
      `${INPUT}${OUTPUT}${secret('random', { password: 'randAlphaNum 16' })}
      {{- $_ := lookup "v1" "Secret" .Release.Namespace "nothing" }}{{ $_ := lookup "v1" "Node" "" "" }}`,
      { input: { value: 'one' } },
    );
  });

  beforeEach(() => app.setInput({ value: 'one' }));

  test('exits 0 for a release in sync, needing only the right to read, and leaves nothing on disk', async () => {
    const reader = await bed.cluster.account('default/reader', READ_ONLY);
    const TMPDIR = tempDir();
    const result = await report(app, [`--kubeconfig=${reader.kubeconfig}`], { env: { TMPDIR } });
    expect(result).toMatchObject({ code: 0, standing: 'in sync', changes: [] });
    expect(new Set(reader.requests().map(({ verb }) => verb))).toEqual(new Set(['get', 'list']));
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test('prints this JSON, whose fields are permanent', async () => {
    await app.setInput({ other: 'hunter2' });
    const { namespace } = app;
    const message = expect.stringMatching(
      `^the upgrade would leave data.value of ConfigMap/${namespace}/output .*restore the input`,
    );
    const command = `flux reconcile helmrelease app -n ${namespace} --force`;
    expect(await report(app)).toEqual({
      code: 1,
      version: 1,
      namespace,
      name: 'app',
      revision: 1,
      apiGroup: 'helm.toolkit.fluxcd.io',
      kind: 'HelmRelease',
      releaseGeneration: 1,
      hold: 'FallBack',
      missing: [expect.objectContaining({ name: 'output', stale: true })],
      standing: 'held',
      reason: 'FallBack',
      message,
      lookups: [
        { apiGroup: '', kind: 'ConfigMap', namespace, name: 'input', count: 1 },
        { apiGroup: '', kind: 'Node', count: 0 },
        { apiGroup: '', kind: 'Secret', namespace, name: 'nothing', count: 0 },
      ],
      changes: [
        {
          action: 'Change',
          apiGroup: '',
          kind: 'ConfigMap',
          namespace,
          name: 'output',
          fields: ['data.value'],
        },
      ],
      sideEffects: [
        {
          action: 'Change',
          apiGroup: '',
          kind: 'Secret',
          namespace,
          name: 'random',
          fields: ['data.password'],
        },
      ],
      unserved: [],
      planId: expect.stringMatching(/^[0-9a-f]{12}$/),
      restarts: [],
      hooks: [],
      holds: [
        {
          message,
          code: 'FallBack',
          object: { apiGroup: '', kind: 'ConfigMap', namespace, name: 'output' },
          paths: ['data.value'],
        },
        {
          message: expect.stringMatching(/^the upgrade would regenerate data.password of Secret/),
          code: 'Regenerate',
          object: { apiGroup: '', kind: 'Secret', namespace, name: 'random' },
          paths: ['data.password'],
        },
      ],
      notes: [],
      dryRun: 'passed',
      command,
      traced: false,
    });
  });

  test('prints the same for people, by field and never by value', async () => {
    await app.setInput({ value: 'hunter2' });
    const { stdout, stderr } = await trace(app);
    expect(stdout.replaceAll(app.namespace, 'NS')).toMatch(
      /^HelmRelease NS\/app, revision 1\n\nLookups:\n +found +ConfigMap\/NS\/input\n +0 found +every Node\n +not found +Secret\/NS\/nothing\n\nA force would:\n +change +ConfigMap\/NS\/output\n +data.value\n/,
    );
    expect(stdout + stderr).not.toContain('hunter2');
  });

  test('takes a folder or an archive with --chart, but not another chart', async () => {
    const folder = tempDir();
    await output('helm', ['package', app.chart, '--version=9.9.9', `--destination=${folder}`]);
    await app.setInput({ value: 'one' });
    for (const chart of [app.chart, join(folder, 'app-9.9.9.tgz')]) {
      expect(await report(app, ['--chart', chart])).toMatchObject({ code: 0 });
    }
    const other = inlineChart('', { 'Chart.yaml': 'apiVersion: v2\nname: other\nversion: 1.0.0' });
    expect(await report(app, ['--chart', other])).toMatchObject({ code: 2, reason: 'ChartUnavailable' });
  });

  test.each([
    ['app', [], 'expected a HelmRelease as NAMESPACE/NAME'],
    ['default/nothing', [], 'there is no HelmRelease default/nothing'],
    ['default/app', ['--chart=nowhere'], '--chart: nowhere does not exist'],
    ['default/app', ['--default-service-account=A:B'], '--default-service-account: expected'],
  ])('exits 2 with one line for %s %j', async (id, args, line) => {
    expect(await trace({ id }, args)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(`^rendergate: ${line}.*\n$`),
    });
  });

  test('waits for a release that is not Ready', async () => {
    const id = 'default/unseen';
    await bed.api.apply(bareRelease(id));
    expect(await trace({ id })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('traced once it is Ready'),
    });
  });

  test.each(['helm', 'prlimit'])('says so if %s is missing', async (missing) => {
    const PATH = tempDir('bin');
    for (const tool of ['helm', 'kustomize', 'prlimit'].filter((name) => name !== missing)) {
      symlinkSync((await output('sh', ['-c', `command -v ${tool} || echo none`])).trim(), join(PATH, tool));
    }
    const needed = missing !== 'prlimit' || process.platform === 'linux';
    expect(await report(app, [], { env: { PATH } })).toMatchObject(
      needed
        ? { code: 2, ...unknown('RenderFailed', new RegExp(`^${missing} is not on PATH`)) }
        : { code: 0 },
    );
  });
});
