import { forkJoin, interval, map, mergeMap, NEVER, of, timer } from 'rxjs';
import { Catalog } from '../../../src/app/engine/catalog.js';
import { evaluate } from '../../../src/app/engine/evaluate.js';
import { createSink } from '../../../src/app/engine/sink.js';
import { rootTask } from '../../../src/app/engine/tasks.js';
import { distinct } from '../../../src/domain/distinct.js';
import { nameId } from '../../../src/domain/read-rules.js';
import { unknown } from '../../../src/domain/reads.js';
import { refId } from '../../../src/domain/refs.js';
import { informer } from '../../../streams/informer.js';
import { pipeline } from '../../../streams/pipeline.js';
import { SharedWatches } from '../../../streams/shared-watches.js';
import { TaskTree } from '../../../streams/task-tree.js';
import type { Json } from '../../support/api.js';
import type { App } from './flux.js';
import type { World } from './world.js';

export const POLICY = { burst: 3, minIntervalMs: 60_000, maxIntervalMs: 240_000, observe: false };
export const SLOTS = 2;

export interface Witness {
  /** A live confirmation has read this app's input, and found it there or not. */
  sawInput?(app: App, present: boolean): void;
  /** A patch is about to be applied. */
  patching(app: App, annotations: Json): void;
  bug(error: unknown): void;
}

/** The product's streams, tasks, policy and jobs, with the world in place of src/kube. */
export function controller(
  world: World,
  apps: App[],
  gates: Json[],
  witness: Witness,
  { slots = SLOTS, wake$ = NEVER, ready$ = NEVER } = {},
) {
  const { scheduler, random } = world;
  const appOf = (ref) => apps.find((app) => app.ref.namespace === ref.namespace)!;
  const freeze = { watchFor: () => {}, cached: () => [], live: () => [] };
  const get = (ref) =>
    world.request(() => {
      if (world.chance(0.02)) return unknown('ApiError', 'answered 500');
      if (ref.kind === 'Input') witness.sawInput?.(appOf(ref), world.get(ref) !== undefined);
      return world.get(ref) ? { state: 'present', object: world.get(ref) } : { state: 'absent', ref };
    });
  const ports = {
    // The simulated tracer keeps its plans current, so this only takes the time of a render.
    renewPlan: () => timer(world.upTo(400), scheduler),
    readLive: (ref, asked) =>
      get(ref).pipe(
        mergeMap((target) => {
          const others = distinct(
            asked.flatMap((gate) => gate.reads(appOf(ref))),
            refId,
          );
          return forkJoin({
            [refId(ref)]: of(target),
            ...Object.fromEntries(others.map((other) => [refId(other), get(other)])),
          });
        }),
        map((reads) => {
          const reader = { get: (wanted) => reads[refId(wanted)] };
          const verdicts = asked.map((gate) => evaluate(gate, ref, reader, freeze.live, witness.bug));
          return { target: reads[refId(ref)], verdicts };
        }),
      ),
    patch: (ref, { target, annotations }) =>
      world
        .request(() => {
          const app = appOf(ref);
          if (target.metadata.resourceVersion !== app.release.metadata.resourceVersion) return 'conflict';
          if (world.chance(0.05)) return 'rejected';
          witness.patching(app, annotations);
          const merged = Object.entries({ ...app.release.metadata.annotations, ...annotations });
          app.annotate(Object.fromEntries(merged.filter(([, value]) => value !== null)));
          return world.chance(0.1) ? 'answer lost' : undefined;
        })
        .pipe(
          map(
            (error) =>
              error && {
                cause: { reason: 'ForceRejected', message: error },
                routine: error === 'conflict',
                refused: error !== 'answer lost',
              },
          ),
        ),
    newToken: (now) => `${now}-${random()}`,
    now: () => world.now,
  };

  const shared = new SharedWatches(
    ({ kind }) => informer(world.source(kind), { scheduler, random }),
    ({ metadata }) => nameId(metadata),
  );
  const watches = {
    shared,
    cluster: {},
    isNamespaced: () => true,
    explain: () => unknown('Syncing', 'not synced'),
  };
  const observer = { listed: () => undefined, evaluated: () => undefined, removed: () => undefined };
  const root = rootTask({
    watches,
    catalog: new Catalog(gates, undefined, {}),
    freeze,
    observer,
    onBug: witness.bug,
  });
  const tasks = new TaskTree(root, (...args) => shared.follow(...args));
  const isEvaluated = () => tasks.isEvaluated();
  return pipeline({
    watches: shared,
    tick$: interval(60_000, scheduler),
    wake$,
    ready$,
    debounceMs: 50,
    tasks,
    sink: createSink({ policy: POLICY, slots, ports, isEvaluated, onBug: witness.bug, scheduler }),
    onError: witness.bug,
    scheduler,
  });
}
