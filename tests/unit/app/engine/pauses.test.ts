import { expect, test } from '@jest/globals';
import { Subject, VirtualTimeScheduler } from 'rxjs';
import { currentPauses } from '../../../../src/app/engine/pauses.js';
import { describePause, NAMESPACE, pauseOn } from '../../../../src/domain/force/pause.js';
import { HELM_RELEASE } from '../../../../src/domain/refs.js';

const DAY = 86_400_000;
const WEB = { ...HELM_RELEASE, namespace: 'apps', name: 'web' };
const annotated = (name: string, value?: string) => ({
  metadata: { name, annotations: { 'rendergate.dev/pause': value } },
});

function observe() {
  const scheduler = new VirtualTimeScheduler();
  const [steps$, namespacesChanged$] = [new Subject(), new Subject<void>()];
  const seen: string[] = [];
  let watched = { items: [], complete: true };
  let before;
  currentPauses({
    steps$,
    namespacesChanged$,
    namespaces: () => watched,
    controllerNamespace: 'rendergate',
    scheduler,
  }).subscribe((pauses) => seen.push(pauses.map(({ scope, on }) => `${scope} ${on.name}`).join()));
  return {
    seen,
    scheduler,
    namespaces(items, complete = true) {
      watched = { items, complete };
      namespacesChanged$.next();
      scheduler.flush();
    },
    target(target) {
      const state = target && { ref: WEB, target };
      steps$.next({ before, state });
      before = state;
      scheduler.flush();
    },
  };
}

test('a pause on a target is known until it is removed, or the target goes', () => {
  const { seen, target } = observe();
  for (const value of [undefined, 'true', 'true', 'false', 'true']) target(annotated('web', value));
  target(undefined);
  expect(seen).toEqual(['target web', '', 'target web', '']);
});

test('a pause on a Namespace outlasts a broken watch', () => {
  const { seen, namespaces } = observe();
  namespaces([annotated('apps', 'true'), annotated('other'), annotated('rendergate', 'true')]);
  namespaces([], false);
  namespaces([annotated('apps', 'true'), annotated('rendergate')], false);
  namespaces([]);
  expect(seen).toEqual(['namespace apps,everything rendergate', 'namespace apps', '']);
});

test('a pause ends at its time, however far off that is', () => {
  const { seen, namespaces, scheduler } = observe();
  namespaces([annotated('apps', new Date(40 * DAY).toISOString())]);
  expect([seen, scheduler.now()]).toEqual([['namespace apps', ''], 40 * DAY]);
});

test.each([
  ['true', true, /on Namespace\/apps$/],
  ['2030-01-01T00:00:00Z', true, /until 2030-01-01T00:00:00.000Z$/],
  ['2030-01-01', false, /with no end, because its value is neither "true" nor an RFC 3339 time/],
])('the value %s is understood: %s', (value, understood, message) => {
  const pause = pauseOn({ ...NAMESPACE, name: 'apps' }, annotated('apps', value), 0);
  expect([pause.understood, describePause(pause)]).toEqual([understood, expect.stringMatching(message)]);
});

test.each([
  [WEB, 'target'],
  [{ ...NAMESPACE, name: 'apps' }, 'namespace'],
  [{ ...NAMESPACE, name: 'rendergate' }, 'everything'],
])('a pause on %j has the scope %s', (on, scope) => {
  expect(pauseOn(on, annotated(on.name, 'true'), 0, 'rendergate').scope).toBe(scope);
});
