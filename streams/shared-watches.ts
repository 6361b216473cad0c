import { Observable, Subject, type Subscription } from 'rxjs';
import type { CacheChange } from './informer.js';

/** A watch has a new view after each change, so what is derived from one can be kept beside it. */
export type View<T> =
  | { readonly state: 'syncing' }
  | { readonly state: 'synced'; readonly items: ReadonlyMap<string, T> }
  | { readonly state: 'broken'; readonly error: unknown; readonly failures: number };

type Filter<T> = (before: T | undefined, after: T | undefined) => boolean;

/** Something that a key has read from a watch. */
export interface Interest<Scope, T> {
  /** Interests with the same id share one watch. */
  readonly watch: string;
  readonly scope: Scope;
  /** An item's id; or, with `concerns`, a name for the changes that it picks. */
  readonly topic: string;
  readonly concerns?: Filter<T>;
}

interface Watch<Scope, T> {
  readonly id: string;
  readonly scope: Scope;
  view: View<T>;
  items: Map<string, T>;
  /** The reverse index, which is also the reference count. */
  readonly topics: Map<string, Topic<Scope, T>>;
  readonly filters: Map<Topic<Scope, T>, Filter<T>>;
  subscription?: Subscription;
}

interface Topic<Scope, T> {
  readonly watch: Watch<Scope, T>;
  readonly name: string;
  readonly keys: Set<string>;
}

const SYNCING = { state: 'syncing' } as const;

/** Keeps a watch open while any key follows it, and says which keys a change concerns. */
export class SharedWatches<Scope, T> {
  readonly #open: (scope: Scope) => Observable<CacheChange<T>>;
  readonly #idOf: (item: T) => string;
  readonly #watches = new Map<string, Watch<Scope, T>>();
  readonly #followed = new Map<string, readonly Topic<Scope, T>[]>();
  readonly #changed = new Subject<string>();

  /** The keys to evaluate again. Unsubscribing closes every watch. */
  readonly changed$ = new Observable<string>((subscriber) => {
    this.#changed.subscribe(subscriber);
    return () => {
      for (const key of this.#followed.keys()) this.follow(key, []);
    };
  });

  constructor(open: (scope: Scope) => Observable<CacheChange<T>>, idOf: (item: T) => string) {
    this.#open = open;
    this.#idOf = idOf;
  }

  /** A watch that nobody follows yet reads as syncing. */
  view(watch: string): View<T> {
    return this.#watches.get(watch)?.view ?? SYNCING;
  }

  has(watch: string): boolean {
    return this.#watches.has(watch);
  }

  all(): Iterable<{ readonly scope: Scope; readonly view: View<T> }> {
    return this.#watches.values();
  }

  /** Replaces what a key follows, or with `keep`, adds to it. */
  follow(key: string, interests: readonly Interest<Scope, T>[], keep = false): void {
    const before = this.#followed.get(key) ?? [];
    const after = new Set([...(keep ? before : []), ...interests.map((interest) => this.#topic(interest))]);
    for (const topic of after) topic.keys.add(key);
    if (after.size > 0) this.#followed.set(key, [...after]);
    else this.#followed.delete(key);
    for (const topic of before) if (!after.has(topic)) this.#leave(topic, key);
    // Last, so that a watch which answers at once finds its keys.
    for (const { watch } of after) {
      watch.subscription ??= this.#open(watch.scope).subscribe((change) => this.#apply(watch, change));
    }
  }

  #topic({ watch: id, scope, topic: name, concerns }: Interest<Scope, T>): Topic<Scope, T> {
    let watch = this.#watches.get(id);
    if (watch === undefined) {
      watch = { id, scope, view: SYNCING, items: new Map(), topics: new Map(), filters: new Map() };
      this.#watches.set(id, watch);
    }
    let topic = watch.topics.get(name);
    if (topic === undefined) {
      topic = { watch, name, keys: new Set() };
      watch.topics.set(name, topic);
      if (concerns) watch.filters.set(topic, concerns);
    }
    return topic;
  }

  #leave(topic: Topic<Scope, T>, key: string): void {
    const { watch, name, keys } = topic;
    keys.delete(key);
    if (keys.size > 0) return;
    watch.topics.delete(name);
    watch.filters.delete(topic);
    if (watch.topics.size > 0) return;
    this.#watches.delete(watch.id);
    watch.subscription?.unsubscribe();
  }

  #apply(watch: Watch<Scope, T>, change: CacheChange<T>): void {
    switch (change.type) {
      case 'renewed':
        return;
      case 'synced':
        watch.items = new Map(change.items.map((item) => [this.#idOf(item), item]));
        watch.view = { state: 'synced', items: watch.items };
        this.#notify(watch.topics.values());
        return;
      case 'resumed':
        watch.view = { state: 'synced', items: watch.items };
        this.#notify(watch.topics.values());
        return;
      case 'broken':
        // Dropped before the next list, so that the two never stand in memory together.
        if (!change.resumable) watch.items = new Map();
        watch.view = { state: 'broken', error: change.error, failures: change.failures };
        this.#notify(watch.topics.values());
        return;
      case 'put':
      case 'delete': {
        const id = this.#idOf(change.item);
        const before = watch.items.get(id);
        const after = change.type === 'put' ? change.item : undefined;
        if (after === undefined) watch.items.delete(id);
        else watch.items.set(id, after);
        // While a watch catches up, its items are a past that no key should see.
        if (watch.view.state !== 'synced') return;
        watch.view = { ...watch.view };
        const topics = [watch.topics.get(id)];
        for (const [topic, concerns] of watch.filters) if (concerns(before, after)) topics.push(topic);
        this.#notify(topics);
      }
    }
  }

  #notify(topics: Iterable<Topic<Scope, T> | undefined>): void {
    // A copy: a key may be evaluated at once, and follow other things then.
    const keys = new Set([...topics].flatMap((topic) => [...(topic?.keys ?? [])]));
    for (const key of keys) this.#changed.next(key);
  }
}
