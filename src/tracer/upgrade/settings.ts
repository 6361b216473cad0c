/** How a HelmRelease's settings affect an upgrade. */
import type { HookRun } from '../../domain/trace/plan.js';
import type { ApplyMethod } from '../dry-run/overwrites.js';
import { runsToCompletion } from '../../domain/inventory.js';
import { holdsKeys } from '../../domain/refs.js';
import { isDeletedAt, type Hook } from '../render/manifest.js';
import { usedBy } from './references.js';
import type { Subject } from './subject.js';

/** By default, Flux keeps the apply method of the last revision. `force` has no effect on a server-side apply. */
export function applyMethodOf({ settings: { upgrade }, release }: Subject): ApplyMethod {
  const { serverSideApply = 'auto' } = upgrade;
  if (serverSideApply === 'auto' ? release.applyMethod === 'ssa' : serverSideApply === 'enabled')
    return 'server-side';
  return upgrade.force ? 'replace' : 'client-side';
}

type Run = Pick<Subject, 'action' | 'settings'>;

/** Renders are compared by the identity of their hooks. */
const runs = new WeakMap<readonly Hook[], Hook[]>();

/** The hooks that the install or upgrade runs, each with the events for which it does. */
export function running(hooks: readonly Hook[], run: Run): Hook[] {
  const found = runs.get(hooks) ?? findRunning(hooks, run);
  runs.set(hooks, found);
  return found;
}

/** The stored hooks that are ConfigMaps or Secrets for the release's pods to read. An upgrade makes them again. */
export function lastingHooks(
  subject: Run & Pick<Subject, 'stored'> & { release: Pick<Subject['release'], 'mode'> },
): Hook[] {
  const { stored, release } = subject;
  const hasRun = ({ id, events }: Hook): boolean =>
    !events.includes('test') &&
    (release.mode !== 'install' ||
      stored.hooks.some((hook) => hook.id === id && hook.events.some((event) => event.endsWith('-install'))));
  const staying = running(stored.hooks, subject).filter(
    (hook) => holdsKeys(hook.ref) && hasRun(hook) && !isDeletedAt('hook-succeeded', hook),
  );
  const workloads = stored.objects.filter(({ ref }) => !runsToCompletion(ref));
  const isUsed = usedBy(staying.length > 0 ? workloads : [], []);
  return staying.filter(({ ref }) => isUsed(ref));
}

function findRunning(hooks: readonly Hook[], { action, settings: { upgrade, test } }: Run): Hook[] {
  const included = test.filters.filter(({ exclude }) => !exclude);
  const isTested = (hook: string): boolean =>
    test.enable &&
    !test.filters.some(({ name, exclude }) => exclude && name === hook) &&
    (included.length === 0 || included.some(({ name }) => name === hook));
  return hooks.flatMap((hook) => {
    const events = hook.events.filter((event) =>
      event === 'test' ? isTested(hook.ref.name) : event.endsWith(`-${action}`) && !upgrade.disableHooks,
    );
    return events.length > 0 ? [{ ...hook, events }] : [];
  });
}

export function notesOn(subject: Subject, hooks: readonly HookRun[]): string[] {
  return [
    subject.action === 'upgrade' &&
      applyMethodOf(subject) === 'replace' &&
      'upgrade.force: every object is replaced, not patched',
    hooks.some(({ events }) => events.includes('test')) &&
      `test.enable: the chart's tests run after the ${subject.action}`,
  ].filter((note) => note !== false);
}
