import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { chromium, type Browser, type Page } from 'playwright-core';
import { HELM_RELEASE } from '../../../src/domain/refs.js';
import { CONTENT_POLICY } from '../../../src/report/page/script.js';
import { statusPage } from '../../../src/report/page/status-page.js';
import { eventually } from '../../support/eventually.js';

const COMMAND = 'flux resume helmrelease web -n apps';
const held = (name: string) => ({
  ...{ ...HELM_RELEASE, namespace: 'apps', name, state: 'unsatisfied', standing: 'held' },
  ...{ reason: 'Suspended', message: 'it is suspended', command: COMMAND, missing: [], unserved: [] },
});

let targets;
let browser: Browser;
let page: Page;
const server = createServer((request, response) => {
  if (targets === undefined) return void response.writeHead(502).end('no such pod');
  const content = {
    version: '0',
    role: 'leading',
    forces: [],
    now: 0,
    gates: [{ name: 'traced', mode: 'Force', targets }],
  };
  const { type, body } = statusPage(content, new URL(request.url, 'http://page').searchParams);
  response.writeHead(200, { 'content-type': type, 'content-security-policy': CONTENT_POLICY }).end(body);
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
const focused = () => page.evaluate('document.activeElement.textContent');
const selected = () => page.evaluate('String(getSelection())');

async function tabTo(text: string): Promise<void> {
  for (let presses = 0; presses < 30 && (await focused()) !== text; presses++)
    await page.keyboard.press('Tab');
  expect(await focused()).toBe(text);
}

test('a refresh keeps the focus on its link, also when a row appears above it', async () => {
  await tabTo('HelmRelease/apps/web');
  targets = [held('api'), ...targets];
  await refreshedTo('apps/api');
  expect(await focused()).toBe('HelmRelease/apps/web');
});

test('the keyboard reaches and selects a command, which stays selected until the focus moves on', async () => {
  await tabTo(COMMAND);
  targets = [held('api'), ...targets];
  await refreshedTo('Updates are paused');
  expect(await selected()).toBe(COMMAND);
  await page.keyboard.press('Tab');
  await refreshedTo('apps/api');
});

test('the page says when it is out of date, and recovers', async () => {
  targets = undefined;
  await refreshedTo('out of date');
  targets = [held('api')];
  await refreshedTo('apps/api');
  expect(await page.innerText('body')).not.toContain('out of date');
});

test('a filter typed into a list keeps its gate and its path prefix', async () => {
  await page.click('text=The target of this gate');
  await page.fill('input[type=search]', 'held');
  await page.keyboard.press('Enter');
  await page.waitForURL(/\/proxy\/\?gate=traced&q=held$/);
  expect(await page.innerText('table')).toContain('apps/web');
});
