import { expect, test } from '@jest/globals';
import { HELM_RELEASE } from '../../../../src/domain/refs.js';
import { Worker } from '../../../../src/tracer/worker/worker.js';
import type { Json } from '../../../support/api.js';

test('a bug outside a trace is reported, not swallowed', async () => {
  const bug = new TypeError('bug');
  const crashes: unknown[] = [];
  const options: Json = {
    concurrency: 1,
    identity: 'test',
    queueObserver: {},
    ports: { read: () => Promise.reject(bug) },
    observerOf: () => ({ crashed: (error: unknown) => crashes.push(error) }),
  };
  const worker = new Worker(options);
  worker.ask({ ref: { ...HELM_RELEASE, namespace: 'a', name: 'app' }, uid: 'r' } as Json, 'soon');
  await worker.catchUp();
  await worker.stop();
  expect(crashes).toEqual([bug]);
});
