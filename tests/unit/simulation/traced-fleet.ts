import { Subject } from 'rxjs';
import { targetKey } from '../../../src/app/engine/tasks.js';
import { unknown } from '../../../src/domain/reads.js';
import type { Json } from '../../support/api.js';
import { condition, READY } from '../releases.js';
import { App } from './flux.js';
import type { World } from './world.js';

/** Every chart copies its `value`, and none reads its `noise`. A value that starts with `bad` fails the upgrade. */
export const SHARED = { apiGroup: '', kind: 'Shared', namespace: 'platform', name: 'shared' };

const isBad = (value: string) => value.startsWith('bad');

export class TracedApp extends App {
  /** The value in its newest revision. */
  value = 'first';
  /** The values on which an upgrade has failed. */
  readonly failedOn = new Set<string>();
  rollsBack = false;
  /** It fails whatever the value. */
  troubled = false;

  /** When each value was first deployed. */
  readonly deployedAt = new Map<string, number>();

  place(wave: number, dependsOn: TracedApp[]): void {
    this.update({
      spec: { dependsOn: dependsOn.map(({ ref: { namespace, name } }) => ({ namespace, name })) },
    });
    this.annotate({ 'rendergate.dev/wave': String(wave) });
  }

  /** Someone sets the value in the release's spec, and Flux upgrades it. */
  pin(): void {
    const { metadata, status } = this.release;
    const generation = metadata.generation + 1;
    const history = [{ version: status.history[0].version + 1, status: 'deployed', isPinned: true }];
    this.ready = READY;
    this.update({
      metadata: { generation },
      status: { observedGeneration: generation, history, conditions: [READY] },
    });
  }

  protected override luck(): string {
    return 'upgraded';
  }

  protected override upgrade(): (() => void)[] {
    let value: string;
    const store = () => {
      const { failures = 0, history } = this.release.status;
      const fails = this.troubled || isBad(value);
      const revision = { version: history[0].version + 1, status: fails ? 'failed' : 'deployed', value };
      const rollback = {
        version: revision.version + 1,
        status: 'deployed',
        action: 'rollback',
        value: this.value,
      };
      const added = fails && this.rollsBack ? [rollback, revision] : [revision];
      if (fails) this.failedOn.add(value);
      else if (!this.deployedAt.has(value)) this.deployedAt.set(value, this.world.now);
      this.value = added[0].value;
      const ready = { ...READY, lastTransitionTime: new Date(this.world.now).toISOString() };
      this.ready = added[0].status === 'failed' ? condition('Ready', 'False', 'UpgradeFailed') : ready;
      this.update({ status: { history: added, failures: failures + Number(fails) } });
    };
    return [() => (value = this.world.get(SHARED).value), store];
  }
}

/** A traced gate and its tracer, which ends one pass at a time and forgets everything with its process. */
export function tracedGate(world: World, apps: TracedApp[], settings: Json = {}) {
  const [wake$, ready$] = [new Subject<string>(), new Subject<string>()];
  const findings = new Map<string, Json>();
  const queue: TracedApp[] = [];
  let stopped = false;
  const versionOf = ({ value, noise }: Json) => `${value}/${noise}`;

  function pass() {
    if (stopped) return;
    const [app] = queue.splice(world.upTo(queue.length), 1);
    const [shared, [newest]] = [world.get(SHARED), app.release.status.history];
    const sawSync = findings.get(app.ref.namespace)?.sawSync || (newest.value ?? 'first') === shared.value;
    findings.set(app.ref.namespace, { shared, newest, sawSync });
    if (queue.length > 0) world.after(world.upTo(400), pass);
    const hasPlan = verdictOf({ shared, newest, sawSync }).state === 'unsatisfied';
    (hasPlan ? ready$ : wake$).next(targetKey('traced', app.ref));
  }

  function verdictOf({ shared, newest, sawSync }: Json) {
    const failed = newest.status === 'failed';
    if (newest.isPinned || (newest.value ?? 'first') === shared.value) {
      return failed
        ? { state: 'waiting', reason: 'ReleaseFailed', message: '', missing: [], unserved: [] }
        : { state: 'satisfied', unserved: [] };
    }
    const lookup = { ...SHARED, version: versionOf(shared) };
    const change = { apiGroup: '', kind: 'ConfigMap', name: 'copy', action: 'Change' };
    const plan = {
      id: `${newest.value ?? 'first'}-to-${shared.value}`,
      causes: sawSync ? [{ ...lookup, change: 'changed' }] : undefined,
      lookups: [lookup],
      changes: [change],
      holds: [],
      leftover: false,
      failedRelease: failed,
    };
    return { state: 'unsatisfied', missing: [change], unserved: [], inputs: [lookup.version], plan };
  }

  const byNamespace = new Map(apps.map((app) => [app.ref.namespace, app]));
  const gate = {
    name: 'traced',
    mode: 'Force',
    ...settings,
    traces: true,
    reads: () => [SHARED],
    candidates: () => ({ state: 'present', items: apps.map(({ ref }) => ref) }),
    check: (ref, reader) => {
      const [shared, release] = [reader.get(SHARED, 'full'), reader.get(ref, 'full')];
      for (const read of [shared, release]) if (read.state === 'unknown') return read;
      const finding = findings.get(ref.namespace);
      const holds =
        finding?.shared.value === shared.object.value &&
        finding.newest.version === release.object.status.history[0].version;
      // A write that changes no value is drift: the finding is made again, and stands meanwhile.
      const app = byNamespace.get(ref.namespace);
      const behind =
        finding?.shared !== world.get(SHARED) || finding.newest !== app.release.status.history[0];
      if (behind && !queue.includes(app) && queue.push(app) === 1) world.after(world.upTo(400), pass);
      return holds ? verdictOf(finding) : unknown('Tracing', 'the chart is being rendered');
    },
  };
  return { gate, wake$, ready$, stop: () => (stopped = true) };
}
