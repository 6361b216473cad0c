import { Observable } from 'rxjs';
import { failureOf, type Api } from './api.js';
import type { Resource } from './discovery.js';
import { ApiError, connectionError, Draining } from './errors.js';
import { collectionRequest, type Scope } from './resources.js';
import { WatchDecoder, type WatchEvent } from './watch-lines.js';

/** Without pings, the end that the server owes us is the only sign of life, so it has to come soon. */
const UNPINGED_SECONDS = 20;
const PINGED_SECONDS = 300;
const GRACE_SECONDS = 5;

/** One watch request. It completes when the server ends it in good order, and otherwise fails with an ApiError. */
export function watchObjects(
  api: Api,
  resource: Resource,
  scope: Scope,
  version: string,
): Observable<WatchEvent> {
  return new Observable((subscriber) => {
    const abort = new AbortController();
    const seconds = api.pinged ? Math.round(PINGED_SECONDS * (1 + Math.random())) : UNPINGED_SECONDS;
    const deadline = setTimeout(
      () => {
        api.dropIdleSockets();
        subscriber.error(new ApiError('the watch went silent'));
      },
      (seconds + GRACE_SECONDS) * 1000,
    );
    const request = collectionRequest(resource, scope, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: version,
      timeoutSeconds: String(seconds),
    });

    const read = async (): Promise<void> => {
      const response = await api.request({ ...request, signal: abort.signal });
      if (response.status !== 200) throw await failureOf(response);
      subscriber.next({ type: 'opened' });
      const decoder = new WatchDecoder(resource);
      for await (const chunk of response.body.setEncoding('utf8')) {
        for (const event of decoder.push(String(chunk))) subscriber.next(event);
      }
      decoder.end();
    };
    read().then(
      () => subscriber.complete(),
      (error: unknown) =>
        error instanceof Draining ? subscriber.complete() : subscriber.error(connectionError(error)),
    );

    return () => {
      clearTimeout(deadline);
      abort.abort();
    };
  });
}
