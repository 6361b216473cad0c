/** How a HelmRelease's settings affect an upgrade. */
import type { HookRun } from '../../domain/trace/plan.js';
import type { ApplyMethod } from '../dry-run/overwrites.js';
import type { Hook } from '../render/manifest.js';
import type { Subject } from './subject.js';

/** By default, Flux keeps the apply method of the last revision. `force` has no effect on a server-side apply. */
export function applyMethodOf({ settings: { upgrade }, release }: Subject): ApplyMethod {
  const { serverSideApply = 'auto' } = upgrade;
  if (serverSideApply === 'auto' ? release.applyMethod === 'ssa' : serverSideApply === 'enabled')
    return 'server-side';
  return upgrade.force ? 'replace' : 'client-side';
}

/** The hooks that the install or upgrade runs, each with the events for which it does. */
export function running(hooks: readonly Hook[], { action, settings: { upgrade, test } }: Subject): Hook[] {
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
