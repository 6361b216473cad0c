import { request } from 'node:http';
import { afterEach, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseApiRequest } from '../../../../src/tracer/load/api-request.js';
import { LIMITS } from '../../../../src/domain/trace/limits.js';
import { openProxy, type Proxy } from '../../../../src/tracer/render/proxy.js';

let proxy: Proxy;
let passed: unknown[][];

async function open(limits = LIMITS): Promise<void> {
  passed = [];
  proxy = await openProxy(limits, async (...args) => {
    passed.push(args);
    return { status: 200, contentType: 'application/json', body: Buffer.from('{}') };
  });
}

function send(
  path: string,
  method = 'GET',
  headers: Record<string, string> = {},
): Promise<number | undefined> {
  return new Promise((resolve, reject) => {
    request(proxy.url, { path, method, headers, agent: false }, (reply) => resolve(reply.resume().statusCode))
      .on('error', reject)
      .end();
  });
}

describe("a render's proxy", () => {
  const SECRET = '/api/v1/namespaces/a/secrets/b';
  afterEach(() => proxy.close());

  test('listens on loopback, and passes on the path and the Accept header alone', async () => {
    await open();
    expect(new URL(proxy.url).hostname).toBe('127.0.0.1');
    const headers = {
      accept: 'application/json',
      'impersonate-user': 'admin',
      'impersonate-group': 'system:masters',
    };
    expect(await send(`${SECRET}?timeout=32s`, 'GET', headers)).toBe(200);
    expect(passed).toEqual([
      [
        { type: 'lookup', path: SECRET, apiVersion: 'v1', resource: 'secrets', namespace: 'a', name: 'b' },
        'application/json',
      ],
    ]);
  });

  test("refuses another render's password, without letting its holder break this render", async () => {
    await open();
    const { username, password } = new URL(proxy.url);
    proxy.close();
    await open();
    for (const authorization of [`Basic ${btoa(`${username}:${password}`)}`, 'Basic'])
      expect(await send(SECRET, 'GET', { authorization })).toBe(401);
    expect([passed, proxy.broken.aborted]).toEqual([[], false]);
  });

  test.each([
    ['POST', '/api/v1/namespaces/a/secrets'],
    ['PATCH', SECRET],
    ['DELETE', SECRET],
    ['GET', '/api/v1/secrets?watch=true'],
    ['GET', '/api/v1/secrets?timeout=1s&watch=1'],
    ['GET', '/api/v1/watch/secrets'],
    ['GET', '/api/v1/namespaces/a/pods/b/log'],
    ['GET', '/api/v1/namespaces/a/pods/b%2Flog'],
    ['GET', '/api/v1/nodes/a/proxy'],
    ['GET', '/apis/apps/v1/namespaces/a/deployments/b/scale'],
    ['GET', '/api/v1/../../metrics'],
    ['GET', '/api/%2e%2e'],
    ['GET', '/metrics'],
  ])('refuses %s %s, and ends the render', async (method, path) => {
    await open();
    expect(await send(path, method)).toBe(403);
    expect(proxy.broken.reason).toMatchObject({ reason: 'RenderFailed' });
    expect([await send(SECRET), passed]).toEqual([403, []]);
  });

  test.each([SECRET, '/api/v1'])('ends a render that asks for %s too often', async (path) => {
    await open({ ...LIMITS, lookups: 2, discoveryRequests: 2 });
    expect([await send(path), await send(path), await send(path)]).toEqual([200, 200, 403]);
    expect(proxy.broken.reason).toMatchObject({ reason: 'LimitExceeded' });
  });
});

test('whatever path is accepted goes upstream without a query, a dot segment or a subresource', () => {
  const piece = fc.constantFrom(
    ...'api apis v1 namespaces a .. .  %2F %252F % %3Fwatch=1 ?watch=1 # watch'.split(' '),
  );
  const url = fc.tuple(fc.constantFrom('/api/v1/', '/apis/a/v1/', '/'), fc.array(piece, { maxLength: 6 }));
  fc.assert(
    fc.property(url, ([start, pieces]) => {
      const accepted = parseApiRequest('GET', start + pieces.join('/'));
      if (accepted === undefined) return;
      expect(new URL(accepted.path, 'https://server.invalid').pathname).toBe(accepted.path);
      expect(accepted.path).toMatch(
        /^\/(api(\/[^/]+)?|apis(\/[^/]+){0,2})(\/namespaces\/[^/]+)?(\/[^/]+){0,2}$/,
      );
    }),
    { seed: 1, numRuns: 2000 },
  );
});
