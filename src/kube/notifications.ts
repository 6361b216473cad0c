import http from 'node:http';
import https from 'node:https';
import type { Notice } from '../domain/status/notice.js';
import { formatTime } from '../domain/time.js';
import { codeOf } from './errors.js';
import { eventFields } from './events.js';

const TIMEOUT_MS = 5000;

/** Posts a notice to Flux's notification-controller. Its errors never quote the address, which may contain a token. */
export function notifyFlux(address: URL, notice: Notice, instance: string): Promise<void> {
  const body = JSON.stringify({
    ...eventFields(notice, instance),
    // Its PagerDuty provider closes the object's incident on any event that is no error and has another reason.
    reason: notice.warning || notice.resolves ? notice.reason : 'Progressing',
    severity: notice.warning ? 'error' : 'info',
    timestamp: formatTime(notice.at),
    reportingController: 'rendergate',
  });
  return new Promise((resolve, reject) => {
    const options = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    (address.protocol === 'https:' ? https : http)
      .request(address, options, (response) => {
        const status = response.resume().statusCode ?? 0;
        // 429 is its answer to a duplicate.
        if (status < 300 || status === 429) resolve();
        else reject(new Error(`it answered ${status}`));
      })
      .on('error', (error) => reject(new Error(`it did not answer (${codeOf(error) ?? 'closed'})`)))
      .end(body);
  });
}
