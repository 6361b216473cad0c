import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { chromium, type Browser, type Page } from 'playwright-core';
import { HELM_RELEASE } from '../../../src/domain/refs.js';
import { BLANK } from '../../../src/report/model.js';
import { CONTENT_POLICY } from '../../../src/report/page/layout.js';
import { statusPage } from '../../../src/report/page/status-page.js';
import { eventually } from '../../support/eventually.js';

const COMMAND = 'flux resume helmrelease web -n apps';
const held = (name: string) => ({
  ...{ ...BLANK, ...HELM_RELEASE, namespace: 'apps', name, standing: 'held' },
  ...{ reason: 'Suspended', message: 'it is suspended', command: COMMAND },
});

let targets;
let browser: Browser;
let page: Page;
const server = createServer((request, response) => {
  if (targets === undefined) return void response.writeHead(502).end('no such pod');
  const content = {
    about: 'leading',
    isWarm: true,
    pauses: [],
    withDetails: (status) => status,
    gates: [{ name: 'traced', mode: 'Force', targets }],
  };
  const { body } = statusPage(content, new URL(request.url, 'http://page').searchParams);
  response
    .writeHead(200, { 'content-type': 'text/html', 'content-security-policy': CONTENT_POLICY })
    .end(body);
});

beforeAll(async () => {
  const executablePath = execFileSync(
    'sh',
    ['-c', 'command -v chromium || { echo "no chromium on PATH; run make tools" >&2; exit 1; }'],
    { encoding: 'utf8' },
  ).trim();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  browser = await chromium.launch({ executablePath });
}, 120_000);

afterAll(async () => {
  await browser?.close();
  server.close();
});

beforeEach(async () => {
  targets = [held('web')];
  page = await browser.newPage();
  await page.clock.install();
  await page.goto(`http://127.0.0.1:${server.address().port}/proxy/`);
}, 60_000);

afterEach(() => page.close());

/** Lets refreshes happen until the page has the text. */
const refreshedTo = (text: string) =>
  eventually(async () => {
    await page.clock.runFor(5000);
    expect(await page.innerText('body')).toContain(text);
  });
const selected = () => page.evaluate('String(getSelection())');

test.each(['', '?target=HelmRelease.helm.toolkit.fluxcd.io/apps/web'])(
  'the page "%s" goes on refreshing while a command is selected, which it stays',
  async (query) => {
    await page.goto(page.url() + query);
    await page.click('code');
    targets = [{ ...held('web'), message: 'it is still suspended' }];
    await refreshedTo('still suspended');
    expect(await selected()).toBe(COMMAND);
  },
);

test('the page says when it is out of date, and recovers', async () => {
  targets = undefined;
  await refreshedTo('out of date');
  targets = [held('api')];
  await refreshedTo('apps/api');
  expect(await page.innerText('body')).not.toContain('out of date');
});

test('a filter that is being typed outlasts a refresh, and keeps its gate and its path prefix', async () => {
  await page.click('a:text-is("traced")');
  await page.waitForURL(/gate=traced$/);
  await page.fill('input[type=search]', 'held');
  targets = [held('api'), ...targets];
  await refreshedTo('apps/api');
  await page.keyboard.press('Enter');
  await page.waitForURL(/\/proxy\/\?gate=traced&q=held$/);
  expect(await page.innerText('ul')).toContain('apps/web');
});
