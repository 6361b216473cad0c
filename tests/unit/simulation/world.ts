import {
  concatMap,
  defer,
  delay,
  ignoreElements,
  map,
  merge,
  mergeMap,
  of,
  startWith,
  Subject,
  throwError,
  timer,
  VirtualTimeScheduler,
  filter,
  from,
  concat,
} from 'rxjs';
import { refId } from '../../../src/domain/refs.js';
import type { Json } from '../../support/api.js';

/** An API server in virtual time. Requests take a while, and each watch lags on its own. */
export class World {
  readonly scheduler = new VirtualTimeScheduler();
  readonly objects = new Map<string, Json>();
  /** Until then, things go wrong. */
  stormEnd = Infinity;
  private readonly log: Json[] = [];
  private readonly events = new Subject<Json>();
  private readonly breaks = new Subject<void>();

  constructor(readonly random: () => number) {}

  get now(): number {
    return this.scheduler.now();
  }

  chance(probability: number): boolean {
    return this.now < this.stormEnd && this.random() < probability;
  }

  upTo(ms: number): number {
    return Math.floor(this.random() * ms);
  }

  after(ms: number, work: () => void): void {
    this.scheduler.schedule(work, ms);
  }

  get(ref: Json): Json {
    return this.objects.get(refId(ref));
  }

  /** Writes an object, or with no fields, deletes it. */
  write(ref: Json, fields?: Json): void {
    const old = this.get(ref);
    if (!old && !fields) return;
    const version = String(this.log.length + 1);
    const { namespace, name, kind } = ref;
    const uid = old?.metadata.uid ?? version;
    const item = fields
      ? { ...fields, kind, metadata: { ...fields.metadata, namespace, name, uid, resourceVersion: version } }
      : old;
    if (fields) this.objects.set(refId(ref), item);
    else this.objects.delete(refId(ref));
    const event = { type: fields ? 'put' : 'delete', item, version };
    this.log.push(event);
    this.events.next(event);
  }

  /** Does the work on the server halfway through a round trip. */
  request<T>(work: () => T) {
    return timer(this.upTo(30), this.scheduler).pipe(map(work), delay(this.upTo(30), this.scheduler));
  }

  breakWatches(): void {
    this.breaks.next();
  }

  source(kind: string) {
    const lag = () => (this.chance(0.1) ? this.upTo(4000) : this.upTo(10));
    return {
      list: () =>
        this.request(() => ({
          items: [...this.objects.values()].filter((item) => item.kind === kind),
          version: String(this.log.length),
        })),
      watch: (version: string) =>
        merge(
          defer(() => concat(from(this.log.slice(Number(version))), this.events)).pipe(
            filter(({ item }) => item.kind === kind),
            concatMap((event) => of(event).pipe(delay(lag(), this.scheduler))),
            startWith({ type: 'opened' }),
          ),
          this.breaks.pipe(
            mergeMap(() => throwError(() => 'reset')),
            ignoreElements(),
          ),
        ),
      retryAfter: () => 0,
    };
  }
}

export function mulberry32(seed: number): () => number {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}
