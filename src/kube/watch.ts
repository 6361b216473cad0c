import type { Readable } from 'node:stream';
import { Observable, Subscription, type Subscriber } from 'rxjs';
import { failureOf, type Api, type Request } from './api.js';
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
    const seconds = api.pinged ? Math.round(PINGED_SECONDS * (1 + Math.random())) : UNPINGED_SECONDS;
    const request = collectionRequest(resource, scope, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: version,
      timeoutSeconds: String(seconds),
    });
    open(api, request, subscriber).then(
      (body) => relay(body, new WatchDecoder(resource), subscriber),
      (error: unknown) => subscriber.error(connectionError(error)),
    );
    const deadline = setTimeout(giveUp, (seconds + GRACE_SECONDS) * 1000, api, subscriber);
    return () => clearTimeout(deadline);
  });
}

// There may be thousands of watches. These steps stand apart so that an open one keeps as little alive as it can.

async function open(api: Api, request: Request, subscriber: Subscriber<WatchEvent>): Promise<Readable> {
  const abort = new AbortController();
  const cancel = new Subscription(() => abort.abort());
  subscriber.add(cancel);
  const response = await api.open({ ...request, signal: abort.signal });
  subscriber.remove(cancel);
  if (response.status !== 200) throw await failureOf(response);
  return response.body;
}

function relay(body: Readable, decoder: WatchDecoder, subscriber: Subscriber<WatchEvent>): void {
  const fail = (error?: unknown): void =>
    error instanceof Draining ? subscriber.complete() : subscriber.error(connectionError(error));
  const receive = (chunk: string): void => {
    try {
      for (const event of decoder.push(chunk)) subscriber.next(event);
    } catch (error) {
      fail(error);
    }
  };
  const end = (): void => {
    try {
      decoder.end();
      subscriber.complete();
    } catch (error) {
      fail(error);
    }
  };
  subscriber.add(() => body.destroy());
  if (body.destroyed) fail();
  body.setEncoding('utf8').on('data', receive).on('end', end).on('error', fail).on('close', fail);
  subscriber.next({ type: 'opened' });
}

function giveUp(api: Api, subscriber: Subscriber<WatchEvent>): void {
  api.dropIdleSockets();
  subscriber.error(new ApiError('the watch went silent'));
}
