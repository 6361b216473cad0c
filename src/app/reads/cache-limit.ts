import { defer, finalize, tap, type Observable } from 'rxjs';
import type { ListWatch, WatchEvent } from '../../../streams/informer.js';
import type { KubeObject } from '../../domain/objects.js';
import { nameId } from '../../domain/read-rules.js';
import { REMOTE_LIMITS, tooMuch } from '../../kube/remote-limits.js';

/** Bounds what the watches of one remote cluster cache together. The watch that would go beyond it fails, and drops its objects. */
export class CacheLimit {
  #bytes = 0;

  /** Gives `use` a ListWatch that counts, for as long as the result is subscribed to. */
  around<T>(
    inner: ListWatch<KubeObject>,
    use: (counted: ListWatch<KubeObject>) => Observable<T>,
  ): Observable<T> {
    const sizes = new Map<string, number>();
    const clear = (): void => {
      for (const size of sizes.values()) this.#bytes -= size;
      sizes.clear();
    };
    const count = (type: 'put' | 'delete', item: KubeObject): void => {
      const id = nameId(item.metadata);
      const size = type === 'put' ? JSON.stringify(item).length : 0;
      this.#bytes += size - (sizes.get(id) ?? 0);
      if (type === 'put') sizes.set(id, size);
      else sizes.delete(id);
      if (this.#bytes <= REMOTE_LIMITS.cachedBytes) return;
      clear();
      throw tooMuch('its watches would cache', REMOTE_LIMITS.cachedBytes);
    };
    const counting = tap<WatchEvent<KubeObject>>((event) => {
      if ('item' in event) count(event.type, event.item);
    });
    const { resume } = inner;
    return use({
      ...inner,
      list: () =>
        defer(() => (clear(), inner.list())).pipe(
          tap(({ items }) => items.forEach((item) => count('put', item))),
        ),
      watch: (version) => inner.watch(version).pipe(counting),
      resume: resume && { ...resume, watch: (version, at) => resume.watch(version, at).pipe(counting) },
    }).pipe(finalize(clear));
  }
}
