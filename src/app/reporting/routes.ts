import type { Findings } from '../../domain/trace/finding.js';
import type { Announcer } from '../../telemetry/announcer.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Route, Routes } from '../../telemetry/server.js';
import type { Reply } from '../../report/page/content.js';
import { statusPage } from '../../report/page/status-page.js';
import type { Controller } from '../controller.js';
import { VERSION } from '../version.js';

/** What this replica is at present. Only the leader has a controller. */
export interface Replica {
  controller?: Controller;
  /** Unset without tracing. */
  readonly findings?: Pick<Findings, 'latest'>;
  /** The holder of the Lease, once a standby has read it. */
  leader?: string;
  /** Readiness never goes back: an outage of the API server must not take the pods out of their Service too. */
  ready?: boolean;
}

export function metricsRoutes(
  replica: Replica,
  metrics: Metrics,
  announcer: Announcer,
  observe: boolean,
  isPagePublic: boolean,
): Routes {
  const scrape = async (): Promise<Reply> => {
    const { controller } = replica;
    const readings = {
      leading: controller !== undefined,
      gates: controller?.gates() ?? [],
      watches: controller?.watchStates() ?? [],
    };
    return { type: metrics.registry.contentType, body: await metrics.render(readings) };
  };
  const page = (query: URLSearchParams, isLocal: boolean): Reply => {
    // The page has no login, and tells which Secrets each release uses.
    if (!isLocal && !isPagePublic)
      return { status: 403, body: 'the status page is served only to localhost; use kubectl port-forward\n' };
    const { controller, leader, findings } = replica;
    const role = controller
      ? observe
        ? 'observing, and forcing nothing'
        : 'leading'
      : `standing by${leader ? `; the leader is ${leader}` : ''}`;
    const content = {
      version: VERSION,
      role,
      gates: controller?.gates(),
      forces: announcer.recentForces(),
      findings,
      now: Date.now(),
    };
    return statusPage(content, query);
  };
  return new Map<string, Route>([
    ['/metrics', scrape],
    ['/', page],
  ]);
}

export function probeRoutes(replica: Replica): Routes {
  const ok = { body: 'ok\n' };
  const readiness = (): Reply => {
    replica.ready ||= replica.controller?.isWarm();
    return replica.ready ? ok : { status: 503, body: 'the first evaluation has not finished\n' };
  };
  return new Map([
    ['/healthz', () => ok],
    ['/readyz', readiness],
  ]);
}
