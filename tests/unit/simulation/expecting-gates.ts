import { VerdictBuilder } from '../../../src/domain/verdict-builder.js';
import type { App } from './flux.js';

export function expectingGates(apps: App[]) {
  const appOf = (ref) => apps.find((app) => app.ref.namespace === ref.namespace)!;
  const gateOf = (name, inputOf, objectsOf) => ({
    name,
    mode: 'Force',
    reads: (app) => [inputOf(app), ...objectsOf(app)],
    candidates: () => ({ state: 'present', items: apps.map(({ ref }) => ref) }),
    check: (ref, reader) => {
      const builder = new VerdictBuilder();
      const input = reader.get(inputOf(appOf(ref)), 'full');
      if (input.state === 'unknown') return input;
      if (input.state !== 'present')
        return { state: 'waiting', reason: 'InputMissing', message: '', missing: [], unserved: [] };
      builder.input(inputOf(appOf(ref)), input.object);
      for (const object of objectsOf(appOf(ref))) builder.expect(object, reader.get(object, 'metadata'));
      return builder.verdict();
    },
  });
  // Each release has two gates that share an object, and a third that waits for ever.
  return [
    gateOf(
      'both',
      (app) => app.input,
      (app) => app.objects,
    ),
    gateOf(
      'second',
      (app) => app.input,
      (app) => app.objects.slice(1),
    ),
    gateOf(
      'waiting',
      (app) => ({ ...app.input, kind: 'Never' }),
      (app) => app.objects,
    ),
  ];
}
