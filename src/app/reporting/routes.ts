import type { Status } from '../../report/model.js';
import { statusPage } from '../../report/page/status-page.js';
import { pauseReportOf } from '../../report/pauses.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Reply, Route, Routes } from '../../telemetry/server.js';
import type { Controller } from '../controller.js';
import { VERSION } from '../version.js';

/** What this replica is at present. Only the leader has a controller. */
export interface Replica {
  controller?: Controller;
  /** The holder of the Lease, once a standby has read it. */
  leader?: string;
  /** Readiness never goes back: an outage of the API server must not take the pods out of their Service too. */
  ready?: boolean;
}

export function metricsRoutes(
  replica: Replica,
  metrics: Metrics,
  observe: boolean,
  isPagePublic: boolean,
): Routes {
  const scrape = async (): Promise<Reply> => {
    const { controller } = replica;
    const readings = {
      leading: controller !== undefined,
      gates: controller?.store.gates() ?? [],
      watches: controller?.watchStates() ?? [],
    };
    return { type: metrics.registry.contentType, body: await metrics.render(readings) };
  };
  const page = (query: URLSearchParams, isLocal: boolean): Reply => {
    // The page has no login, and tells which Secrets each release uses.
    if (!isLocal && !isPagePublic)
      return { status: 403, body: 'the status page is served only to localhost; use kubectl port-forward\n' };
    const { controller, leader } = replica;
    const role = controller
      ? observe
        ? 'observing, and forcing nothing'
        : 'leading'
      : `standing by${leader ? `; the leader is ${leader}` : ''}`;
    const content = {
      about: `${role} · version ${VERSION}`,
      gates: controller?.store.gates(),
      isWarm: controller?.isWarm() === true,
      pauses: controller?.store.pauses.map(pauseReportOf) ?? [],
      withDetails: (status: Status) => controller?.withDetails(status) ?? status,
    };
    return { ...statusPage(content, query), type: 'text/html; charset=utf-8' };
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
