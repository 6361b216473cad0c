import { expect, test } from '@jest/globals';
import { TIMINGS } from '../../../src/kube/timings.js';

// The API tests shorten these waits, so the promises that rest on their real lengths are held here.

test('silence is found within 30 s, with pings or without', () => {
  expect(2 * TIMINGS.pingMs).toBeLessThan(30_000);
  expect(TIMINGS.unpingedWatchMs + TIMINGS.watchGraceMs).toBeLessThan(30_000);
});

test('a standby takes over 15 to 25 s after a kill, and a leader that cannot renew ends before that', () => {
  // One try sees the last renewal and one sees the Lease expired. With jitter, each may take 2.2 periods to come.
  expect(TIMINGS.leaseMs + 2 * 2.2 * TIMINGS.leaseRetryMs).toBeLessThan(25_000);
  expect(TIMINGS.leaseMs).toBeGreaterThanOrEqual(15_000);
  expect(TIMINGS.renewDeadlineMs).toBeLessThan(TIMINGS.leaseMs);
});

test('a standby takes a released Lease within 5 s', () => {
  expect(2.2 * TIMINGS.leaseRetryMs).toBeLessThan(5000);
});
