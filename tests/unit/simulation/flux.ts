import { HELM_RELEASE } from '../../../src/domain/refs.js';
import type { Json } from '../../support/api.js';
import { FORCE_AT, REQUESTED_AT } from '../../support/releases.js';
import { condition, READY, release } from '../releases.js';
import type { World } from './world.js';

/** One release, its chart's input and objects, and helm-controller's writes in their order. */
export class App {
  readonly ref;
  readonly input;
  readonly objects;
  /** From Flux's first write of a reconcile to its last. */
  busy = false;
  ready = READY;
  /** How Flux dealt with each force token, and when it had done so. */
  readonly handled = new Map<string, { how: string; at: number }>();

  constructor(
    protected readonly world: World,
    namespace: string,
  ) {
    this.ref = { ...HELM_RELEASE, namespace, name: 'app' };
    this.input = { apiGroup: '', kind: 'Input', namespace, name: 'input' };
    this.objects = ['First', 'Second'].map((kind) => ({ apiGroup: '', kind, namespace, name: 'object' }));
    world.write(this.ref, release());
    for (const ref of [this.input, ...this.objects]) world.write(ref, {});
  }

  get release(): Json {
    return this.world.get(this.ref);
  }

  get missing(): Json[] {
    return this.objects.filter((ref) => !this.world.get(ref));
  }

  annotate(annotations: Json): void {
    this.update({ metadata: { annotations } });
    this.wake();
  }

  suspend(suspend: boolean): void {
    if (Boolean(this.release.spec.suspend) === suspend) return;
    this.update({ spec: { suspend }, metadata: { generation: this.release.metadata.generation + 1 } });
    this.wake();
  }

  /** What Flux does at every interval. */
  reconcile(): void {
    if (this.busy) return;
    this.busy = true;
    const { metadata, spec, status } = this.release;
    const token = metadata.annotations?.[REQUESTED_AT];
    const isForce =
      token !== undefined &&
      token === metadata.annotations[FORCE_AT] &&
      token !== status.lastHandledReconcileAt;
    const how = spec.suspend || this.world.chance(0.15) ? 'swallowed' : this.luck();
    const setStatus = (fields) => () => this.update({ status: fields });
    const reconciling = condition('Reconciling', 'True', 'Progressing');
    const force = [setStatus({ lastHandledForceAt: token }), ...this.upgrade(how)];
    const writes = [
      () => this.update({ status: { conditions: [this.ready, reconciling] } }),
      ...(isForce && how !== 'swallowed' ? force : []),
      () => this.update({ status: { conditions: [this.ready] } }),
      setStatus({
        lastHandledReconcileAt: token ?? status.lastHandledReconcileAt,
        observedGeneration: metadata.generation,
      }),
      () => {
        if (isForce) this.handled.set(token, { how, at: this.world.now });
        this.busy = false;
        this.wake();
      },
    ];
    let at = 0;
    for (const [index, write] of writes.entries())
      this.world.after((at += index === 0 || index === writes.length - 1 ? 0 : this.world.upTo(800)), write);
  }

  protected luck(): string {
    return this.world.chance(0.2) ? 'failed' : 'upgraded';
  }

  /** The writes of an upgrade. */
  protected upgrade(how: string): (() => void)[] {
    const { failures = 0, history } = this.release.status;
    return how === 'failed'
      ? [() => this.update({ status: { failures: failures + 1 } })]
      : [
          () => this.render(),
          () => this.update({ status: { history: [{ version: history[0].version + 1 }] } }),
        ];
  }

  private wake(): void {
    this.world.after(this.world.upTo(100), () => {
      const { metadata, status } = this.release;
      const token = metadata.annotations?.[REQUESTED_AT] ?? status.lastHandledReconcileAt;
      if (token !== status.lastHandledReconcileAt || metadata.generation !== status.observedGeneration)
        this.reconcile();
    });
  }

  /** With the input gone, an upgrade deletes what is left. */
  private render(): void {
    for (const ref of this.objects) this.world.write(ref, this.world.get(this.input) && {});
  }

  protected update(changes: Json): void {
    const merged = Object.entries(changes).map(([part, fields]) => [
      part,
      { ...this.release[part], ...fields },
    ]);
    this.world.write(this.ref, { ...this.release, ...Object.fromEntries(merged) });
  }
}
