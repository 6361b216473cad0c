import { describe, expect, test } from '@jest/globals';
import { previewText } from '../../../src/report/preview-text.js';
import { surveyText } from '../../../src/report/survey-text.js';
import { exitCodeOf, parseFailOn, warningOf } from '../../../src/report/survey.js';
import { screenOf } from '../../../src/cli/terminal.js';
import { reportOf, tracingGateOf } from '../../../src/cli/trace-report.js';
import { textOf } from '../../../src/report/status-text.js';
import { previewReportOf } from '../../../src/preview/report.js';
import { HELM_RELEASE } from '../../../src/domain/refs.js';

const TARGET = { ...HELM_RELEASE, namespace: 'shop', name: 'checkout' };
const PIPE = screenOf({}, {});
const ref = (kind: string, name: string) => ({ apiGroup: '', kind, namespace: 'shop', name });
const release = (spec = {}) => ({ metadata: { namespace: 'shop', name: 'checkout' }, spec });
const stale = (...harms: object[]) => ({
  lookups: [],
  conclusion: {
    state: 'stale',
    id: 'abc123',
    changes: ['checkout-settings', 'other'].map((name) => ({
      action: 'Change',
      ...ref('ConfigMap', name),
      fields: [],
    })),
    restarts: [ref('Deployment', 'checkout')],
    ...{ lookups: [], sideEffects: [], hooks: [], notes: [], unserved: [], harms },
  },
});
const FALL_BACK = {
  code: 'FallBack',
  object: ref('Secret', 'db'),
  paths: ['data.host'],
  detail: 'it is gone',
};

describe("a release's report", () => {
  test('offers a force, and no approval, where nothing holds it', () => {
    const report = reportOf(TARGET, release(), stale());
    expect(report).toMatchObject({ reason: 'ForceDue', command: expect.stringMatching(/--force$/) });
    expect(report.approve).toBeUndefined();
  });

  test('gives the command that approves a held plan, unless the upgrade would fail', () => {
    expect(textOf(reportOf(TARGET, release(), stale(FALL_BACK)), PIPE)).toMatch(
      /\nPlan: abc123\nTo go ahead anyway: rendergate approve shop\/checkout --plan=abc123\n$/,
    );
    expect(reportOf(TARGET, release(), stale(FALL_BACK, { code: 'WouldFail' })).approve).toBeUndefined();
  });

  test('gives each hold its code, object and paths, the gravest first', () => {
    const report = reportOf(
      TARGET,
      release(),
      stale({ code: 'Remove', object: ref('Job', 'old') }, FALL_BACK),
    );
    expect(report.holds.map(({ code, object, paths }) => [code, object, paths])).toEqual([
      ['FallBack', ref('Secret', 'db'), ['data.host']],
      ['Remove', ref('Job', 'old'), []],
    ]);
    expect(textOf(report, PIPE)).toMatch(/\nheld .*data.host[^]*\n\nAlso held:\n {2}Remove: .*Job.shop.old/);
  });

  test('calls a stale remote release stale, offers the force, and passes --fail-on=held', () => {
    const remote = release({ kubeConfig: { secretRef: { name: 'edge' } } });
    const report = reportOf(TARGET, remote, { ...stale(), cluster: 'shop/edge' });
    expect(report).toMatchObject({
      standing: 'stale',
      reason: 'ForceDue',
      command: expect.stringMatching(/--force$/),
    });
    expect(exitCodeOf([report], ['held'])).toBe(0);
  });

  test('says that a release is paused, as the controller does', () => {
    const paused = { metadata: { ...release().metadata, annotations: { 'rendergate.dev/pause': 'true' } } };
    expect(reportOf(TARGET, paused, stale())).toMatchObject({
      reason: 'Paused',
      command: expect.stringMatching(/^rendergate resume /),
    });
  });

  test("honours the release's allow annotation, and names a bad entry", () => {
    const annotations = { 'rendergate.dev/allow': 'FallBack=Secret/db, Remov=Job/a' };
    const report = reportOf(TARGET, { metadata: { ...release().metadata, annotations } }, stale(FALL_BACK));
    expect(report).toMatchObject({ standing: 'stale', holds: [] });
    expect(textOf(report, PIPE)).toContain('Remov=Job/a');
    expect(surveyText({ version: 1, releases: [report] }, PIPE)).toContain('Remov=Job/a');
  });

  test('does not wait for a dependency that it has not traced', () => {
    expect(reportOf(TARGET, release({ dependsOn: [{ name: 'db' }] }), stale()).reason).toBe('ForceDue');
  });

  test('waits for a list that has shrunk', () => {
    expect(reportOf(TARGET, release(), { ...stale(), shrunk: [{}] })).toMatchObject({
      standing: 'stale',
      reason: 'InputSettling',
    });
  });

  test('offers no force for a suspended release', () => {
    const [alone, held] = [stale(), stale(FALL_BACK)].map((pass) =>
      reportOf(TARGET, release({ suspend: true }), pass),
    );
    expect(textOf(alone, PIPE)).toMatch(
      /\(Suspended\).*\nPlan: abc123\nNext: flux resume helmrelease checkout -n shop\n$/,
    );
    expect(held).toMatchObject({
      reason: 'FallBack',
      message: expect.stringContaining('; and Suspended'),
      command: alone.command,
    });
    expect(held.approve).toBeUndefined();
  });

  test('of a preview has no id, no command and no remedy', () => {
    const text = textOf(previewReportOf(TARGET, release(), { ...stale(FALL_BACK), action: 'upgrade' }), PIPE);
    expect(text).toMatch(/\nheld \(FallBack\): the upgrade would leave data.host .*: it is gone\n/);
    expect(text).not.toMatch(/abc123|--force|A force|approve|trace.allow/);
  });
});

describe("a release's report is judged by the gate that covers it", () => {
  const gate = (name: string, spec: object, status?: object) =>
    tracingGateOf({ metadata: { name, generation: 1 }, spec: { trace: {}, ...spec }, status });
  const labelled = { metadata: { ...release().metadata, labels: { team: 'a' } }, spec: {} };
  const mine = { selector: { matchLabels: { team: 'a' } } };
  const lenient = gate('lenient', { target: mine, trace: { allow: ['Change', 'FallBack'] } });
  const others = [
    { selector: { matchLabels: { team: 'b' } } },
    { ...mine, namespace: 'other' },
    { namespace: 'shop', name: 'other' },
    { ...mine, where: 'self.metadata.name == "other"' },
  ].map((target) => gate('other', { target }));

  test.each([
    ['its policy', [...others, lenient], { gate: 'lenient', traced: true, reason: 'ForceDue' }],
    [
      'the strictest of two',
      [lenient, gate('strict', { target: mine })],
      { gate: 'strict', reason: 'FallBack' },
    ],
    [
      'its mode',
      [gate('asks', { target: mine, mode: 'Approve', trace: { allow: ['Change', 'FallBack'] } })],
      { reason: 'AwaitingApproval' },
    ],
    [
      "its controller's --observe",
      [
        gate(
          'g',
          { target: mine, trace: { allow: ['Change', 'FallBack'] } },
          { mode: 'Observe', observedGeneration: 1 },
        ),
      ],
      { reason: 'Observing' },
    ],
    [
      'none',
      others,
      {
        gate: undefined,
        traced: false,
        reason: 'FallBack',
        approve: undefined,
        command: expect.stringMatching(/--force$/),
      },
    ],
    ['none that may be read', undefined, { gate: undefined, traced: undefined, reason: 'FallBack' }],
  ])('%s', (_, gates, expected) => {
    expect(reportOf(TARGET, labelled, { ...stale(FALL_BACK), gates })).toMatchObject(expected);
  });
});

describe('the text of a preview', () => {
  test.each([
    ['upgrade', 'flux', /Flux would:[^]*Flux would go ahead/],
    ['none', 'rendergate', /A force would:[^]*rendergate would hold/],
  ])('names the changed inputs, and who acts on a hold (%s)', (action, by, who) => {
    const preview = { action, by, changedInputs: [ref('ConfigMap', 'shared')] };
    const text = previewText(
      { version: 1, releases: [{ ...reportOf(TARGET, release(), stale(FALL_BACK)), preview }] },
      PIPE,
    );
    expect(text).toContain('Changed by the file:\n  ConfigMap/shop/shared\n');
    expect(text).toMatch(who);
  });

  test('says what was not judged, also where no release is affected', () => {
    const untraced = [reportOf(TARGET, release(), stale())];
    expect(previewText({ version: 1, releases: [], untraced }, PIPE)).toMatch(
      /^shop.checkout may be affected.*\n.*1 may be affected\n$/,
    );
  });
});

describe('a survey', () => {
  const [due, held] = [stale(), stale(FALL_BACK)].map((pass) => reportOf(TARGET, release(), pass));
  const [unknown, waiting] = ['unknown', 'waiting'].map((state) =>
    reportOf(TARGET, release(), {
      conclusion: { state, reason: 'RenderFailed', message: `\x1b[2J${'long '.repeat(50)}` },
      lookups: [],
    }),
  );
  const linesOn = (stream: object, env = {}) =>
    surveyText({ version: 1, releases: [held, unknown] }, screenOf(stream, env)).split('\n');

  test.each([
    [120, 'change ConfigMap/checkout-settings +1, restart Deployment/checkout'],
    [90, 'change ConfigMap +1, restart Deployment'],
  ])('says as much as fits into %i columns', (columns, plan) => {
    const lines = linesOn({ isTTY: true, columns }, { NO_COLOR: '1' });
    expect(lines[1]).toBe(`shop/checkout  held     -        FallBack  ${plan}`);
    expect(lines[2]).toHaveLength(columns);
  });

  test("names a remote release's cluster, as its own report does", () => {
    const remote = reportOf(TARGET, release(), { ...stale(), cluster: 'shop/edge' });
    expect(textOf(remote, PIPE)).toMatch(/^HelmRelease shop\/checkout, in cluster shop\/edge\n/);
    expect(surveyText({ version: 1, releases: [remote, due] }, PIPE)).toMatch(
      /^RELEASE {8}CLUSTER {4}STATE .*\nshop\/checkout {2}shop\/edge {2}stale .*\nshop\/checkout {13}stale /,
    );
  });

  test('names each lookup that finds nothing, with its releases', () => {
    const lookups = [
      ['db', []],
      ['tls', [{}]],
    ].map(([name, objects]) => ({ query: ref('Secret', name), objects }));
    const releases = ['a', 'b'].map((name) =>
      reportOf({ ...TARGET, name }, release(), { ...stale(), lookups }),
    );
    expect(surveyText({ version: 1, releases }, PIPE)).toContain(
      '\n\nLookups that find nothing:\n  Secret/shop/db: shop/a, shop/b\n\n2 releases: 2 stale\n',
    );
  });

  test('has colour only on a terminal that wants it', () => {
    const terminal = { isTTY: true, columns: 80 };
    const all = [
      linesOn(terminal),
      linesOn({}),
      linesOn(terminal, { NO_COLOR: '1' }),
      linesOn(terminal, { TERM: 'dumb' }),
    ];
    expect(all.map((lines) => lines.join().includes('\x1b'))).toEqual([true, false, false, false]);
  });

  test.each([
    ['any', [0, 1, 2, 2, 2]],
    ['stale', [0, 0, 0, 1, 1]],
    ['held', [0, 0, 0, 0, 1]],
    ['stale,unknown', [0, 0, 2, 2, 2]],
    ['waiting, held', [0, 1, 1, 1, 1]],
  ])('exits by --fail-on=%s', (failOn, codes) => {
    expect(
      codes.map((_, count) => exitCodeOf([waiting, unknown, due, held].slice(0, count), parseFailOn(failOn))),
    ).toEqual(codes);
  });

  test.each(['', 'stale,', 'Stale', 'stale unknown'])('refuses --fail-on=%s', (text) => {
    expect(parseFailOn(text)).toBeUndefined();
  });

  test('warns only of releases that could not be traced and do not count', () => {
    expect(warningOf([unknown, due], ['stale'])).toMatch(/^1 of 2 .*RenderFailed.*--fail-on=stale,unknown$/);
    expect([['any'], ['held', 'unknown']].map((failOn) => warningOf([unknown], failOn))).toEqual([
      undefined,
      undefined,
    ]);
    expect(warningOf([waiting, due], ['held'])).toBeUndefined();
  });

  test('shows what would hold a release that is in sync, with its state and exit code unchanged', () => {
    const ifForced = { ...stale(FALL_BACK).conclusion, changes: [], restarts: [] };
    const report = reportOf(TARGET, release(), {
      lookups: [],
      conclusion: { state: 'fresh', unserved: [], ifForced },
    });
    expect(report).toMatchObject({ standing: 'in sync', holds: [{ code: 'FallBack' }] });
    expect([report.planId, report.command, exitCodeOf([report], ['any'])]).toEqual([undefined, undefined, 0]);
    expect(textOf(report, PIPE)).toMatch(/\nin sync: .*\n\nA force would be held:\n {2}FallBack: /);
    expect(surveyText({ version: 1, releases: [report] }, PIPE)).toMatch(
      /in sync +- +FallBack\n\n1 release: 1 in sync \(1 would be held if forced\)/,
    );
  });

  test('lets no --fail-on pass an edit, or a deletion, after which the chart does not render', () => {
    const supposed = [{ preview: {} }, { without: ref('Secret', 'db') }];
    expect(supposed.map((extra) => exitCodeOf([{ ...unknown, ...extra }], ['held']))).toEqual([2, 2]);
  });
});
