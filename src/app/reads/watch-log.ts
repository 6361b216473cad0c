import { asyncScheduler, tap, type Observable } from 'rxjs';
import { informer, WatchCutShort, type CacheChange, type ListWatch } from '../../../streams/informer.js';
import { kindId } from '../../domain/refs.js';
import { formatSelector } from '../../domain/selectors.js';
import type { Api } from '../../kube/api.js';
import { ApiError } from '../../kube/errors.js';
import type { Log } from '../../telemetry/log.js';
import { Unserved, type WatchScope } from './list-watches.js';

type WatchNews = CacheChange<unknown> | { readonly type: 'opened' | 'closed' };

/** Runs a watch, and tells its life at the debug level. */
export function loggedInformer<T>(
  api: Api,
  scope: WatchScope,
  listWatch: ListWatch<T>,
  log: Log,
): Observable<CacheChange<T>> {
  const { longestBackoffMs } = api.timings;
  return informer(listWatch, { scheduler: asyncScheduler, random: Math.random, longestBackoffMs }).pipe(
    tap({
      subscribe: () => logWatch(log, scope, { type: 'opened' }),
      next: (change) => logWatch(log, scope, change),
      finalize: () => logWatch(log, scope, { type: 'closed' }),
    }),
  );
}

/** It names what is watched, and nothing of what was seen there. */
function logWatch(log: Log, scope: WatchScope, news: WatchNews): void {
  if (news.type === 'put' || news.type === 'delete') return;
  const { namespace, name, selector, detail, remote } = scope;
  log('debug', `watch ${news.type}`, {
    cluster: remote && [...remote.names].join(),
    kind: kindId(scope),
    namespace,
    name,
    selector: selector && formatSelector(selector),
    detail,
    ...(news.type === 'synced' && { objects: news.items.length }),
    ...(news.type === 'broken' && {
      cause: causeOf(news.error),
      failures: news.failures,
      next: news.resumable ? 'resume' : 'list',
    }),
  });
}

/** For a controller that traces, since a chart may take the name of one Secret from the value of another. */
export function withoutSecretNames(log: Log): Log {
  return (level, message, fields) =>
    log(
      level,
      message,
      fields?.kind === 'Secret' ? { ...fields, namespace: undefined, name: undefined } : fields,
    );
}

function causeOf(error: unknown): string {
  if (error instanceof Unserved) return 'the kind is not served';
  if (error instanceof WatchCutShort) return 'the API server closed the watch immediately';
  // Any other error's message could quote an object.
  return error instanceof ApiError ? error.message : 'unexpected error';
}
