import type { Readable } from 'node:stream';
import { Observable, Subscription, type Subscriber } from 'rxjs';
import { type Api, type Request } from './api.js';
import type { Resource } from './discovery.js';
import { ApiError, connectionError, Draining } from './errors.js';
import { collectionRequest, type Scope } from './resources.js';
import { WatchDecoder, type WatchEvent } from './watch-lines.js';

const PINGED_SECONDS = 300;

/** One watch request. It completes when the server ends it in good order, and otherwise fails with an ApiError. */
export function watchObjects(
  api: Api,
  resource: Resource,
  scope: Scope,
  version: string,
): Observable<WatchEvent> {
  return new Observable((subscriber) => {
    const { unpingedWatchMs, watchGraceMs } = api.timings;
    const seconds = api.pinged ? Math.round(PINGED_SECONDS * (1 + Math.random())) : unpingedWatchMs / 1000;
    const request = collectionRequest(resource, scope, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: version,
      timeoutSeconds: String(seconds),
    });
    open(api, request, subscriber).then(
      (body) => relay(api, body, new WatchDecoder(resource), subscriber),
      (error: unknown) => subscriber.error(connectionError(error)),
    );
    const deadline = setTimeout(giveUp, seconds * 1000 + watchGraceMs, api, subscriber);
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
  if (response.status !== 200) throw await api.failureOf(response);
  return response.body;
}

function relay(api: Api, body: Readable, decoder: WatchDecoder, subscriber: Subscriber<WatchEvent>): void {
  const fail = (error?: unknown): void =>
    error instanceof Draining
      ? subscriber.complete()
      : subscriber.error(api.publishable(connectionError(error)));
  const receive = (chunk: string): void => {
    try {
      api.streamed(chunk.length);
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
  // Not Disconnected: it may have been silent for too long to be resumed.
  subscriber.error(new ApiError('the watch went silent'));
}
