import type { Notice } from '../domain/status/notice.js';
import { formatTime } from '../domain/time.js';
import type { Api } from './api.js';

/** What Kubernetes Events and Flux's notifications have in common. */
export function eventFields({ target, reason, message }: Notice, instance: string): object {
  const { apiVersion, kind, metadata } = target;
  const { namespace, name, uid } = metadata;
  return {
    involvedObject: { apiVersion, kind, namespace, name, uid },
    reason,
    message,
    reportingInstance: instance,
  };
}

export async function createEvent(api: Api, notice: Notice, instance: string): Promise<void> {
  const { namespace = 'default', name } = notice.target.metadata;
  const time = formatTime(notice.at);
  // Some kinds allow names that an Event does not.
  const prefix = /^[a-z0-9](?:[-a-z0-9]{0,40}[a-z0-9])?/.exec(name)?.[0] ?? 'rendergate';
  await api.json({
    method: 'POST',
    path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/events?fieldManager=rendergate`,
    body: JSON.stringify({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: `${prefix}.${process.hrtime.bigint().toString(16)}` },
      ...eventFields(notice, instance),
      type: notice.warning ? 'Warning' : 'Normal',
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
      source: { component: 'rendergate' },
      reportingComponent: 'rendergate',
    }),
  });
}
