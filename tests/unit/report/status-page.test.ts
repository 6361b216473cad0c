import { describe, expect, test } from '@jest/globals';
import { HELM_RELEASE, refId, SECRET } from '../../../src/domain/refs.js';
import { BLANK } from '../../../src/report/model.js';
import { SCRIPT } from '../../../src/report/page/layout.js';
import { statusPage } from '../../../src/report/page/status-page.js';

const HELD = {
  standing: 'held',
  reason: 'Remove',
  message: 'the upgrade would remove Service/apps/old',
  planId: 'abc123',
  changes: [
    {
      apiGroup: '',
      kind: 'ConfigMap',
      namespace: 'apps',
      name: 'output',
      action: 'Change',
      fields: ['data.host'],
    },
  ],
};
const PAUSE = { on: 'Namespace/shop', scope: 'namespace', resume: 'kubectl resume' };

const target = (name, fields) => ({
  ...{ ...BLANK, ...HELM_RELEASE, namespace: 'apps', name },
  ...{ standing: 'in sync', reason: 'Satisfied', message: '', ...fields },
});
const gate = (targets, name = 'traced') => ({
  name,
  mode: 'Force',
  targets: targets.map((each) => ({ ...each, gate: name })),
});

function open(content, query) {
  const all = { about: 'leading', isWarm: true, pauses: [], withDetails: (status) => status, ...content };
  const { status, body } = statusPage(all, new URLSearchParams(query));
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
    heading: plain(/<h1>(.*)<\/h1>/.exec(body)[1]),
    text: plain(body.split(/<\/?main>/)[1]),
    names: links.flatMap(({ text }) => /^HelmRelease\/apps\/(.*)/.exec(text)?.[1] ?? []),
    follow: (text) => open(content, links.find((each) => each.text === text).href),
  };
}

describe("a target's page", () => {
  test('has the lookups, the plan with its fields, and every force of the record', () => {
    const lookups = [{ ...SECRET, namespace: 'apps', name: 'db', count: 0 }];
    const forces = ['repaired', 'failed'].map((outcome) => ({ time: '2026-01-01T12:00:00Z', outcome }));
    const withDetails = (status) => ({ ...status, lookups, forces });
    expect(
      open({ gates: [gate([target('web', HELD)])], withDetails }).follow('HelmRelease/apps/web').text,
    ).toMatch(
      /not found Secret.apps.db .* change ConfigMap.apps.output data.host .*abc123 .* repaired .* failed$/,
    );
  });

  test('has every gate of the target, and the worst state', () => {
    const gates = [gate([target('web')], 'one'), gate([target('web', HELD)], 'two')];
    const { heading, text } = open({ gates }, { target: refId(target('web')) });
    expect(heading).toBe('HelmRelease/apps/web held');
    expect(text).toMatch(/Gate: two .* Gate: one/);
  });
});

describe('the overview', () => {
  test('counts a release under two gates once, by the worse of its states', () => {
    const page = open({
      gates: [gate([target('api'), target('web')], 'one'), gate([target('web', HELD)], 'two')],
    });
    expect(page.names).toEqual(['web', 'api']);
    expect(page.text).toContain('Targets 1 held 1 in sync');
  });

  test('shows a pause that applies to no target, also in the heading', () => {
    expect(open({ gates: [gate([target('web')])], pauses: [PAUSE] })).toMatchObject({
      heading: 'rendergate in sync paused',
      text: expect.stringMatching(/Namespace.shop.*kubectl resume/),
    });
  });

  test('shows that a paused plan has been approved', () => {
    const web = target('web', {
      ...HELD,
      standing: 'stale',
      reason: 'Paused',
      approved: true,
      pauses: [PAUSE],
    });
    expect(open({ gates: [gate([web])] }).text).toMatch(/Approved: .*pause ends/);
  });

  test('says of a gate that it is invalid', () => {
    const typo = {
      ...gate([], 'typo'),
      problem: { reason: 'InvalidGate', message: 'spec.when: no such field' },
    };
    expect(open({ gates: [gate([target('web')]), typo] }).follow('typo')).toMatchObject({
      heading: 'rendergate unknown',
      text: expect.stringContaining('InvalidGate: spec.when'),
      names: [],
    });
  });

  test('does not say that all is in sync before it has read everything', () => {
    expect(open({ gates: [gate([])], isWarm: false }).heading).toBe('rendergate starting');
  });
});

describe('among 2,000 targets', () => {
  const targets = Array.from({ length: 2000 }, (_, n) =>
    target(`app-${n}`, n % 1000 === 999 ? { ...HELD, message: 'stale' } : {}),
  );
  const content = {
    gates: [
      gate(targets),
      gate([target('lone', { pauses: [PAUSE] }), target('z', { waveError: 'bad' })], 'other'),
    ],
  };

  test('the list is cut, after those that need a look', () => {
    const { names, text } = open(content);
    expect([names.slice(0, 3), names.length]).toEqual([['app-1999', 'app-999', 'z'], 200]);
    expect(text).toContain('and 1802 more');
  });

  test.each([
    ['APP-1234', ['app-1234']],
    [' remove   app-1 ', ['app-1999']],
    ['held', ['app-1999', 'app-999']],
    ['stale', []],
    ['in sync paused', ['lone']],
    ['.*', []],
  ])('the filter "%s" finds its own', (q, names) => {
    expect(open(content, { q }).names).toEqual(names);
  });

  test("a state's link keeps the gate", () => {
    expect(open(content).follow('other').follow('2 in sync').names).toEqual(['z', 'lone']);
  });
});

test.each(['target=HelmRelease.helm.toolkit.fluxcd.io/apps/gone', 'target=', 'gate=gone'])(
  '%s is not found',
  (query) => {
    expect(open({ gates: [gate([target('web')])] }, query).status).toBe(404);
  },
);

test('a standby names the leader, and does not deny that a target exists', () => {
  const page = open({ about: 'the leader is b' }, { target: refId(target('web')) });
  expect(page).toMatchObject({ status: 503, text: expect.stringContaining('the leader is b') });
});

test("everyone else's text stays text in every page and link, and links keep a path prefix", () => {
  const evil = `"'><script>&q=#+%2F?é`;
  const pauses = [{ on: evil, resume: evil, signature: { user: evil, reason: evil } }];
  const changes = [{ kind: evil, name: evil, action: 'Add', fields: [evil] }];
  const forces = [{ time: evil, cause: evil, approved: true, approvedBy: evil }];
  const status = target(evil, {
    ...HELD,
    pauses,
    changes,
    forces,
    allowanceError: evil,
    message: evil,
    command: evil,
  });
  const content = { about: evil, gates: [gate([status], evil)], pauses };
  const own = open(content).follow(`HelmRelease/apps/${evil}`);
  const lists = [open(content).follow(evil), open(content, { q: evil })];
  expect([own.status, ...lists.map(({ names }) => names)]).toEqual([200, [evil], [evil]]);
  for (const { body, links } of [open(content), own, ...lists, open(content, { target: evil })]) {
    expect(body.replace(SCRIPT.text, '')).not.toContain('<script');
    expect(body).toContain('&#34;&#39;&#62;&#60;script&#62;');
    for (const { href } of links) expect(href).toMatch(/^(\?[\w%=&+/.*-]*|metrics)$/);
  }
});
