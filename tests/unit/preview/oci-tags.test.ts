import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { LIMITS } from '../../../src/domain/trace/limits.js';
import { chooseTag } from '../../../src/preview/oci-tags.js';
import { Workspace } from '../../../src/tracer/workspace.js';
import { tempDir } from '../../support/processes.js';

const PAGES = [
  ['latest', '1.0.1', '3', '1.3.0-rc.01', 'sha256-abc.sig'],
  ['v1.2.0', '1.3.0-rc.1', '1.4.0_build'],
];
let host: string;
// As most registries do, it gives a token for the user's password, and lists the tags in pages.
const server = createServer(({ url = '', headers: { authorization } }, response) => {
  if (url.startsWith('/token'))
    return response.end(
      JSON.stringify({ token: authorization === `Basic ${btoa('me:secret')}` ? 'good' : 'bad' }),
    );
  if (authorization !== 'Bearer good')
    return response
      .writeHead(401, { 'www-authenticate': `Bearer realm="http://${host}/token",service="s"` })
      .end();
  const isLast = url.includes('last=');
  response.writeHead(200, isLast ? {} : { link: '</v2/charts/app/tags/list?last=x>; rel="next"' });
  response.end(JSON.stringify({ tags: PAGES[Number(isLast)] }));
});
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  host = `127.0.0.1:${server.address().port}`;
});
afterAll(() => server.close().closeAllConnections());

function choose(
  version: string,
  rules = {},
  config: unknown = { auths: { [host]: { auth: btoa('me:secret') } } },
) {
  const folder = tempDir();
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  const helper = `#!/bin/sh\necho '{"Username": "me", "Secret": "secret"}'`;
  writeFileSync(join(folder, 'docker-credential-ours'), helper, { mode: 0o755 });
  const env = { PATH: `${folder}:${process.env.PATH}`, HELM_CONFIG_HOME: folder, DOCKER_CONFIG: folder };
  const tags = { filter: '', underscoreIsPlus: false, ...rules };
  const address = { url: `oci://${host}/charts/app`, insecure: true, version, tags };
  return Workspace.use(LIMITS, new AbortController().signal, (space) => chooseTag(address, space, env));
}

test.each([
  ['>=1.0.0', {}, 'v1.2.0'],
  ['1.0', {}, '1.0.1'],
  ['>=1.0.0-0', {}, '1.3.0-rc.1'],
  ['>=1.0.0', { filter: '^\\d' }, '1.0.1'],
  ['>=1.0.0', { underscoreIsPlus: true }, '1.4.0_build'],
])('the range %s with %j gives the tag %s', async (range, rules, tag) => {
  expect(await choose(range, rules)).toBe(tag);
});

test('the password may come from a credential helper', async () => {
  expect(await choose('1.0', {}, { credHelpers: { [host]: 'ours' } })).toBe('1.0.1');
});

test.each([
  ['no tag is in the range', () => choose('3.x')],
  ['the range is not one', () => choose('newest')],
  ['the user is not logged in', () => choose('1.0', {}, {})],
])('the chart is unavailable if %s', async (_, attempt) => {
  await expect(attempt()).rejects.toMatchObject({ reason: 'ChartUnavailable' });
});
