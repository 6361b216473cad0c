import { expect, test } from '@jest/globals';
import { TraceFailure } from '../../../../src/domain/trace/failure.js';
import type { HelmVersion } from '../../../../src/flux/helm-version.js';
import { Helms } from '../../../../src/tracer/render/helms.js';
import type { Json } from '../../../support/api.js';

const ALL = { helm: '4.2', 'helm4.1': '4.1', helm3: '3' };

interface Case {
  stored?: HelmVersion;
  running?: HelmVersion;
  installed?: Record<string, string>;
  /** Whether the chart's values have a null, and whether the stored manifest shows it. */
  nulls?: boolean;
  keptNull?: boolean;
  input?: string;
  failsOn?: string[];
  /** A random value, as it was `stored` and as each program renders it. */
  random?: Record<string, Json>;
}

/** A chart that prints its values, an input and a random value. */
function helmsFor({ installed = ALL, input = 'old', failsOn = [], ...given }: Case) {
  const { stored, running, nulls = false, keptNull = stored !== '4.2' } = given;
  const objects = (keepsNull: boolean, value: string, random = given.random?.stored): Json => [
    { id: 'config', json: JSON.stringify({ values: nulls && keepsNull ? 'a: null' : '', value, random }) },
  ];
  const ran: string[] = [];
  const helms = new Helms(
    { values: {}, defaults: { a: nulls ? [{ b: null }] : 1 } },
    { stored, running },
    {
      isInstalled: (program) => program in installed,
      storedObjects: async () => objects(keptNull, 'old'),
      render: async (program) => {
        ran.push(program);
        if (failsOn.includes(program)) throw new TraceFailure('RenderFailed', `${program} fails`, 'lasting');
        const version: Json = installed[program];
        return {
          version,
          render: { objects: objects(version !== '4.2', input, given.random?.[program]), hooks: [] },
        };
      },
    },
  );
  return { ran, helms, reproduce: () => helms.render({ mode: 'install', byStoredHelm: true }) };
}

test.each<[string, Case, string[], string]>([
  ['Helm 3', { stored: '3', nulls: true }, ['helm3'], 'helm3'],
  ['Helm 4.1', { stored: '4.1', nulls: true }, ['helm4.1'], 'helm4.1'],
  ['Helm 4.2', { stored: '4.2', nulls: true }, ['helm'], 'helm'],
  ['a stale release without nulls', { stored: '4.2', input: 'new' }, ['helm'], 'helm'],
  ['a stale release with nulls', { stored: '4.2', nulls: true, input: 'new' }, ['helm', 'helm4.1'], 'helm'],
  ['misleading evidence', { stored: '4.2', nulls: true, keptNull: true }, ['helm', 'helm4.1'], 'helm4.1'],
  [
    'misleading evidence and a changed input',
    { stored: '4.2', nulls: true, keptNull: true, input: 'new' },
    ['helm', 'helm4.1'],
    'helm4.1',
  ],
  [
    'misleading evidence and a chart that needs its null',
    { stored: '4.2', nulls: true, keptNull: true, failsOn: ['helm'] },
    ['helm', 'helm4.1'],
    'helm4.1',
  ],
  [
    'a certificate that is by chance more like the stored one on the wrong Helm',
    {
      stored: '4.2',
      nulls: true,
      random: { stored: 'a\nb\nc\nd', helm: 'w\nx\ny\nz', 'helm4.1': 'a\nb\nc\nz' },
    },
    ['helm', 'helm4.1'],
    'helm',
  ],
  [
    'random fields that the wrong Helm gets right by chance',
    { stored: '4.2', nulls: true, random: { stored: [1, 2, 3], helm: [4, 5, 6], 'helm4.1': [1, 2, 3] } },
    ['helm', 'helm4.1'],
    'helm',
  ],
  ['Helm 3 installed as helm', { stored: '3', installed: { helm: '3' }, input: 'new' }, ['helm'], 'helm'],
  [
    'Helm 3 standing in for 4.1',
    { stored: '4.1', nulls: true, input: 'new', installed: { helm: '4.2', helm3: '3' } },
    ['helm', 'helm3'],
    'helm3',
  ],
  ['4.2 standing in for 4.1', { stored: '4.1', input: 'new', installed: { helm: '4.2' } }, ['helm'], 'helm'],
  ['any Helm that reproduces it', { stored: '3', installed: { helm: '4.2' } }, ['helm'], 'helm'],
  ['Flux upgraded from Helm 3', { stored: '3', running: '4.1' }, ['helm3'], 'helm4.1'],
  ['Flux upgraded from Helm 4.1', { stored: '4.1', running: '4.2' }, ['helm4.1'], 'helm'],
])('the choice for %s', async (_, given, tried, upgrade) => {
  const { ran, helms, reproduce } = helmsFor(given);
  expect((await reproduce()).missingHelm).toBeUndefined();
  await helms.render({ mode: { upgradeTo: 2 } });
  expect(ran).toEqual([...tried, upgrade]);
});

test('later renders of the stored revision keep the choice, whatever Flux runs now', async () => {
  const { ran, helms, reproduce } = helmsFor({ stored: '4.2', running: '3', nulls: true, keptNull: true });
  await reproduce();
  await reproduce();
  await helms.render({ mode: 'install', byStoredHelm: true, overrides: { findsNothing: true } });
  expect(ran).toEqual(['helm', 'helm4.1', 'helm4.1', 'helm4.1']);
});

test.each<[HelmVersion | undefined, string]>([
  ['3', 'helm3'],
  [undefined, 'helm'],
])('a first install on a Flux with Helm %s is rendered by %s', async (running, program) => {
  const { ran, reproduce } = helmsFor({ running });
  await reproduce();
  expect(ran).toEqual([program]);
});

test.each<Case>([
  { stored: '3', input: 'new', installed: { helm: '4.2' } },
  { stored: '4.2', input: 'new', installed: { helm: '3' } },
  { stored: '4.1', nulls: true, installed: { helm: '4.2' } },
  { stored: '4.2', nulls: true, installed: { helm: '4.1' } },
])('a difference is not trusted with %j', async (given) => {
  expect((await helmsFor(given).reproduce()).missingHelm).toBe(given.stored);
});

test('an upgrade is not rendered by another major version than Flux has now', async () => {
  const { helms, reproduce } = helmsFor({ stored: '3', running: '4.2', installed: { helm: '3' } });
  await reproduce();
  await expect(helms.render({ mode: { upgradeTo: 2 } })).rejects.toThrow(/Helm 4\.2 .* on PATH as helm$/);
});

test.each([true, false])("a chart that fails on Flux's Helm fails (nulls: %s)", async (nulls) => {
  const { reproduce } = helmsFor({ stored: '4.1', nulls, input: 'new', failsOn: ['helm4.1'] });
  await expect(reproduce()).rejects.toThrow('helm4.1 fails');
});
