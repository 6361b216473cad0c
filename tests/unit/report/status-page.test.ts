import { describe, expect, test } from '@jest/globals';
import { HELM_RELEASE, refId, SECRET } from '../../../src/domain/refs.js';
import { statusPage } from '../../../src/report/page/status-page.js';
import { SCRIPT } from '../../../src/report/page/script.js';

const NOW = Date.parse('2026-01-01T12:00:00Z');
const HOLD = { reason: 'ChangeNotAllowed', code: 'Remove', message: 'a force would remove Service/apps/old' };
const OUTPUT = { apiGroup: '', kind: 'ConfigMap', namespace: 'apps', name: 'output' };
const STALE = {
  state: 'unsatisfied',
  standing: 'held',
  ...HOLD,
  missing: [{ ...OUTPUT, stale: true }],
  planId: 'abc123',
  plan: {
    causes: ['Secret/apps/db changed'],
    holds: [HOLD],
    restarts: ['Deployment/apps/web'],
    hooks: [],
    notes: [],
    dryRun: 'passed',
  },
};
const FORECAST = {
  state: 'stale',
  id: 'abc123',
  changes: [{ ...OUTPUT, action: 'Change', fields: ['data.host'] }],
  sideEffects: [{ ...OUTPUT, name: 'dated', action: 'Change', fields: ['data.date'] }],
};

const target = (name, fields) => ({
  ...{ ...HELM_RELEASE, namespace: 'apps', name, state: 'satisfied', reason: 'Satisfied', message: '' },
  ...{ standing: 'in sync', missing: [], unserved: [], fruitlessForces: 0, ...fields },
});
const gate = (targets, name = 'traced') => ({ name, mode: 'Force', targets });
const secret = (name, found) => ({ ...SECRET, namespace: 'apps', name, found });
const traced = (dependencies, conclusion = { state: 'fresh' }) => ({
  latest: () => ({ dependencies, conclusion }),
});

function open(content, query) {
  const all = { version: '0', role: 'leading', forces: [], now: NOW, ...content };
  const { status = 200, body } = statusPage(all, new URLSearchParams(query));
  const decode = (text) => text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  const plain = (markup) =>
    decode(markup.replace(/<[^>]*>/g, ' '))
      .replace(/\s+/g, ' ')
      .trim();
  const links = [...body.matchAll(/<a href="([^"]*)">(.*?)<\/a>/g)].map(([, href, text]) => ({
    href: decode(href),
    text: plain(text),
  }));
  return {
    ...{ status, body, links },
    text: plain(body.split(/<\/?main>/)[1]),
    names: links.flatMap(({ text }) => /^HelmRelease\/apps\/(.*)/.exec(text)?.[1] ?? []),
    follow: (text) => open(content, links.find((each) => each.text === text).href),
  };
}

describe("a target's page", () => {
  const pageOf = (status, content) =>
    open({ gates: [gate([status])], ...content }, { target: refId(status) });

  test('lists the lookups of a release that is in sync, and no other dependency', () => {
    const findings = traced([secret('db', 1), secret('tls', 0), secret(undefined, 3), secret('values')]);
    const { text } = pageOf(target('web'), { findings });
    expect(text).toContain(
      'found Secret/apps/db not found Secret/apps/tls 3 found every Secret in apps Forces',
    );
    expect(text).not.toMatch(/values|Plan|Holds/);
  });

  test('does not say that a chart looks nothing up when its trace failed', () => {
    expect(pageOf(target('web'), { findings: traced([]) }).text).toContain('looks nothing up');
    expect(pageOf(target('web'), { findings: traced([], { state: 'unknown' }) }).text).toContain(
      'did not finish',
    );
  });

  test('has the holds, and the plan with its fields and side effects', () => {
    const { text } = pageOf(target('web', STALE), { findings: traced([], FORECAST) });
    expect(text).toContain(`Holds held Remove by traced ${HOLD.message}`);
    expect(text).toContain(
      'Plan id abc123 because Secret/apps/db changed dry run passed change ConfigMap/apps/output data.host ' +
        'change ConfigMap/apps/dated as a side effect data.date restart Deployment/apps/web',
    );
  });

  test('has the whole reason that the overview has', () => {
    const message = `${HOLD.message}; and Suspended: the release is suspended`;
    expect(pageOf(target('web', { ...STALE, message })).text).toContain(message);
  });

  test("never shows a later plan's changes under the id that a person would approve", () => {
    const { text } = pageOf(target('web', STALE), { findings: traced([], { ...FORECAST, id: 'later' }) });
    expect(text).toContain('stale ConfigMap/apps/output');
    expect(text).not.toContain('data.host');
  });

  test('has every gate of the target, and the worst state', () => {
    const gates = [gate([target('web')], 'one'), gate([target('web', STALE)], 'two')];
    expect(open({ gates }, { target: refId(target('web')) }).text).toMatch(
      /^\S+web held .* in sync one .* held two/,
    );
  });

  test("has its own forces once each, and the ledger's if this process has none", () => {
    const web = target('web', { lastForce: { time: new Date(NOW).toISOString(), outcome: 'failed' } });
    const force = (ref, at, outcome) => ({ ref, at, gates: ['traced'], end: { outcome, message: '' } });
    const forces = [
      force(web, NOW, 'failed'),
      force(target('other'), NOW, 'futile'),
      force(web, NOW - 9000, 'repaired'),
    ];
    const outcomes = (content) => pageOf(web, content).text.match(/failed|futile|repaired/g);
    expect(outcomes({ forces })).toEqual(['failed', 'repaired']);
    expect(outcomes({})).toEqual(['failed']);
  });
});

describe('the overview', () => {
  const many = (count, prefix, fields) =>
    Array.from({ length: count }, (_, n) => target(`${prefix}-${n}`, fields));
  const unheld = {
    ...STALE,
    plan: { ...STALE.plan, holds: [] },
    command: 'kubectl approve',
    approve: 'kubectl approve',
  };
  const lastForce = {
    time: new Date(NOW).toISOString(),
    outcome: 'failed',
    because: 'ConfigMap/ca changed',
    leftFailing: true,
  };
  const pause = { on: 'Namespace/apps', scope: 'namespace', resume: 'kubectl resume' };
  const gates = [
    gate([
      ...many(98, 'a-window', { ...unheld, standing: 'stale', reason: 'OutsideWindow' }),
      ...many(30, 'halted', { ...unheld, reason: 'RolloutHalted', haltedBy: 'ConfigMap/ca' }),
      target('quiet', { pauses: [pause] }),
      target('z-held', STALE),
    ]),
    gate(
      [
        target('asks', { ...unheld, reason: 'AwaitingApproval' }),
        target('halted-too', { ...unheld, reason: 'RolloutHalted', haltedBy: 'ConfigMap/ca' }),
        ...many(2, 'z-broken', { state: 'waiting', standing: 'failed', reason: 'ReleaseFailed', lastForce }),
      ],
      'two',
    ),
    { ...gate([], 'typo'), problem: { reason: 'InvalidGate', message: 'spec.when: no such field' } },
  ];
  const page = open({ gates });
  const boxes = page.body.match(/<section>.*?<\/section>/gs);

  test('leads with what needs a person, across gates and by cause', () => {
    expect(boxes.map((box) => /<h3>(.*?)<\/h3>/.exec(box)[1].replace(/<[^>]*>/g, ''))).toEqual([
      'failed Gate typo is not working',
      'failed Failed after a force, sent because ConfigMap/ca changed all 2 targets',
      'held The rollout of ConfigMap/ca has halted all 31 targets',
      'held Held: Secret/apps/db changed 1 target',
      'held Awaiting approval: Secret/apps/db changed 1 target',
      'paused Namespace/apps is paused 1 target',
    ]);
    expect(page.names.indexOf('z-held')).toBeLessThan(page.names.indexOf('a-window-0'));
  });

  test('in a halt, says to correct the input, and offers no command that spreads it', () => {
    expect(boxes[2]).toContain('correct ConfigMap/ca');
    expect(boxes[2]).not.toContain('<code');
    expect(page.follow('all 31 targets').names).toHaveLength(31);
    expect(page.follow('HelmRelease/apps/halted-0').text).toMatch(
      /to fix correct ConfigMap.ca.* approve kubectl approve/,
    );
  });

  test('has links for each state, which keep the scope of a list', () => {
    expect(page.follow('98 stale').names).toHaveLength(98);
    expect(page.follow('1 paused').names).toEqual(['quiet']);
    expect(open({ gates }, { gate: 'two' }).follow('2 held').names).toEqual(['asks', 'halted-too']);
  });

  test('calls a force running only while its target is followed', () => {
    const web = target('web', { lastForce: { time: lastForce.time } });
    const forces = [{ ref: web, at: NOW, gates: ['traced'] }];
    expect(open({ gates: [gate([web])], forces }).text).toContain('Recent forces running');
    expect(open({ gates: [gate([])], forces }).text).toMatch(/Recent forces unknown .* was deleted/);
  });
});

describe('among 2,000 targets', () => {
  const targets = Array.from({ length: 2000 }, (_, n) => target(`app-${n}`, n % 1000 === 999 ? STALE : {}));
  const findings = { latest: ({ name }) => traced([secret(`db-${name.slice(4) % 500}`, 1)]).latest() };
  const content = { gates: [gate(targets), gate([target('lone')], 'other')], findings };

  test('links reach each one once, the worst first', () => {
    let page = open(content).follow('All 2000 targets of this gate');
    const names = [...page.names];
    while (page.text.includes('Next')) names.push(...(page = page.follow('Next')).names);
    expect(names.slice(0, 5)).toEqual(['app-999', 'app-1999', 'app-0', 'app-1', 'app-2']);
    expect(names.toSorted()).toEqual(targets.map(({ name }) => name).sort());
  });

  test.each([
    ['APP-1234', ['app-1234']],
    ['unsatisfied', ['app-999', 'app-1999']],
    ['satisfied app-199', ['app-199', ...Array.from({ length: 9 }, (_, n) => `app-199${n}`)]],
    [' changenotallowed   app-1 ', ['app-1999']],
    ['Secret/apps/db-498', ['app-498', 'app-998', 'app-1498', 'app-1998']],
    ['other', ['lone']],
    ['held', ['app-999', 'app-1999']],
    ['stale', []],
    ['in sync other', ['lone']],
    ['.*', []],
  ])('the filter "%s" finds its own', (q, names) => {
    expect(open(content, { q }).names).toEqual(names);
  });

  test('a lookup leads to the targets that share exactly that', () => {
    const page = open(content, { q: 'app-1' }).follow('HelmRelease/apps/app-1').follow('Secret/apps/db-1');
    expect(page.names).toEqual(['app-1', 'app-501', 'app-1001', 'app-1501']);
  });

  test('a lookup of the same name in another cluster or API group is not shared', () => {
    const targets = [
      target('a'),
      target('b'),
      target('far', { cluster: 'apps/kubeconfig' }),
      target('other'),
    ];
    const latest = ({ name }) => ({
      dependencies: [{ ...secret('db', 1), apiGroup: name === 'other' ? 'example.com' : '' }],
      conclusion: { state: 'fresh' },
    });
    const sharing = (status) =>
      open({ gates: [gate(targets)], findings: { latest } }, { target: refId(status) }).follow(
        'Secret/apps/db',
      ).names;
    expect(targets.map(sharing)).toEqual([['a', 'b'], ['a', 'b'], ['far'], ['other']]);
  });

  test('a page past the end is the last, and no reload wipes the filter', () => {
    const { text, body } = open(content, 'q=&page=99');
    expect(text).toContain('2001 to 2001 of 2001');
    expect(body).not.toContain('role="status"');
  });
});

test.each([
  ['target=HelmRelease.helm.toolkit.fluxcd.io/apps/gone', 404],
  ['target=', 404],
  ['gate=gone', 404],
  ['q=&page=0', 400],
  ['q=&page=x', 400],
  [`q=${'x'.repeat(1001)}`, 400],
])('a bad query is refused (%#)', (query, status) => {
  expect(open({ gates: [gate([target('web')])] }, query).status).toBe(status);
});

test('a standby names the leader, and does not deny that a target exists', () => {
  const page = open({ role: 'the leader is b' }, { target: refId(target('web')) });
  expect(page).toMatchObject({ status: 503, text: expect.stringContaining('the leader is b') });
});

test("everyone else's text stays text in every page and link, and links keep a path prefix", () => {
  const evil = `"'><script>&q=#+%2F?é`;
  const ref = { kind: evil, name: evil };
  const plan = {
    causes: [evil],
    holds: [{ reason: evil, code: evil, message: evil }],
    restarts: [evil],
    hooks: [evil],
    notes: [evil],
    dryRun: 'passed',
  };
  const pauses = [{ on: evil, resume: evil }];
  const status = target(evil, {
    ...STALE,
    pauses,
    haltedBy: evil,
    allowanceError: evil,
    message: evil,
    command: evil,
    missing: [ref],
    plan,
  });
  const content = {
    role: evil,
    gates: [gate([status], evil)],
    forces: [{ ref: status, at: NOW, gates: [evil], end: { outcome: 'futile', message: evil } }],
    findings: traced([secret(evil, 1)], {
      ...FORECAST,
      changes: [{ ...ref, action: 'Add', fields: [evil] }],
    }),
  };
  const own = open(content).follow(`HelmRelease/apps/${evil}`);
  const lists = [own.follow(evil), own.follow(`Secret/apps/${evil}`), open(content, { q: evil })];
  expect(own.status).toBe(200);
  expect(lists.map(({ names }) => names)).toEqual([[evil], [evil], [evil]]);
  for (const { body, links } of [open(content), own, ...lists, open(content, { target: evil })]) {
    expect(body.replace(SCRIPT.text, '')).not.toContain('<script');
    expect(body).toContain('&#34;&#39;&#62;&#60;script&#62;');
    for (const { href } of links) expect(href).toMatch(/^(\?[\w%=&+/.*-]*|metrics)$/);
  }
});
