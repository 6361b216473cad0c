/** Makes a scenario from a seed. The same seed, length and Flux give the same scenario. */
import { createHash } from 'node:crypto';
import { fluxHasHelm4 } from '../support/helm-controller.js';
import { Rehearsal } from './rehearsal.js';
import {
  CRD_ID,
  DEFAULT,
  idiomOf,
  isMember,
  isYaml,
  POOL,
  MARKER,
  namedInputs,
  PASSWORD,
  readsOf,
  type Condition,
  type Edit,
  type Idiom,
  type Inputs,
  type Place,
  type Scenario,
  type Source,
  type Step,
} from './scenario.js';

const NAMED = ['ConfigMap/site', 'ConfigMap/db', 'Secret/auth', 'Yaml/settings'];
const KEYS = ['host', 'user', 'mode'];
const MEMBERS = ['Member/m1', 'Member/m2', 'Member/m3', 'Member/m4'];
const PLACES: Place[] = ['config', 'config', 'secret', 'env', 'annotation'];
/** A chart has at most one of each. */
const ONCE = ['password', 'migration', 'crds', 'valuesFrom', 'replicas', 'noise', 'random'];

class Dice {
  private rolls = 0;
  private texts = 0;

  constructor(private readonly seed: number) {}

  /** From 0 to just under 1. */
  roll(): number {
    return createHash('sha256').update(`${this.seed} ${this.rolls++}`).digest().readUInt32BE() / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.roll() < probability;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.roll() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }

  weighted<T>(choices: [weight: number, make: () => T][]): T {
    let left = this.roll() * choices.reduce((sum, [weight]) => sum + weight, 0);
    return choices.find(([weight]) => (left -= weight) < 0)![1]();
  }

  /** Text that no earlier call gave. */
  text(): string {
    const count = ++this.texts;
    return this.chance(0.8)
      ? `v${count}`
      : this.pick([`${count}`, `v${count}\n`, `"é" ${count}: #`, `a\nv${count}`]);
  }
}

export function generate(seed: number, length: number): Scenario {
  const dice = new Dice(seed);
  const idioms = idiomsFrom(dice);
  const settings = {
    clientSide: dice.chance(0.25) || !fluxHasHelm4() || undefined,
    stringData: dice.chance(0.3) || undefined,
    listOwnNamespace: dice.chance(0.4) || undefined,
  };
  const scenario: Scenario = { idioms, settings, inputs: inputsFrom(dice, idioms), steps: [] };
  if (dice.chance(0.25)) scenario.unseen = [editFrom(dice, scenario, new Rehearsal(scenario))];

  const rehearsal = new Rehearsal(scenario);
  // Releases that run side by side share their restarts, and wait less for each other if those come evenly.
  let untilRestart = dice.between(2, 6);
  let lastInSync = scenario.inputs;
  while (scenario.steps.length < length) {
    const { oracle } = rehearsal;
    if (oracle.expect().inSync) lastInSync = oracle.world.inputs;
    let step: Step;
    if (untilRestart-- === 0) {
      untilRestart = dice.between(5, 7);
      step = {
        do: 'restart',
        forget: dice.chance(0.3) || undefined,
        meanwhile: Array.from({ length: dice.between(0, 2) }, () => editFrom(dice, scenario, rehearsal)),
      };
    } else
      step =
        (dice.chance(0.55) ? remedy(dice, rehearsal, lastInSync) : undefined) ??
        editFrom(dice, scenario, rehearsal);
    rehearsal.play(step);
    scenario.steps.push(step);
  }
  return JSON.parse(JSON.stringify(scenario));
}

function idiomsFrom(dice: Dice): Idiom[] {
  const source = (): Source => ({ input: dice.pick(NAMED), key: dice.pick(KEYS) });
  const field = () => ({ from: source(), to: dice.pick(PLACES) });
  const when = (): Condition => ({
    input: dice.pick(NAMED),
    key: dice.chance(0.5) ? dice.pick(KEYS) : undefined,
    not: dice.chance(0.4) || undefined,
  });
  const plain: [number, () => Idiom][] = [
    [3, () => ({ is: 'copy', ...field() })],
    [3, () => ({ is: 'default', ...field() })],
    [1, () => ({ is: 'required', ...field() })],
    [2, () => ({ is: 'checksum', from: source(), to: 'annotation' })],
    [3, () => ({ is: 'line', from: [source(), source()], to: dice.pick(PLACES) })],
  ];
  const any: [number, () => Idiom][] = [
    ...plain.map(([weight, make]): [number, () => Idiom] => [weight / 2, make]),
    [3, () => ({ is: 'key', when: when(), to: dice.pick(PLACES) })],
    [
      4,
      () => ({
        is: 'object',
        when: when(),
        kind: dice.pick(['ConfigMap', 'ServiceAccount', 'PersistentVolumeClaim', 'Widget', 'Store'] as const),
        policy: dice.pick([undefined, undefined, 'keep', 'keep', 'Keep'] as const),
        from: dice.chance(0.5) ? source() : undefined,
      }),
    ],
    [
      4,
      () => ({
        is: 'list',
        as: dice.pick(['joined', 'joinedOrDefault', 'keys', 'objects'] as const),
        to: dice.pick(PLACES),
      }),
    ],
    [1.5, () => ({ is: 'password', checksum: dice.pick([undefined, 4, 64]) })],
    [
      2.5,
      () => ({
        is: 'hook',
        from: dice.chance(0.5) ? source() : undefined,
        when: dice.chance(0.4) ? when() : undefined,
      }),
    ],
    [1, () => ({ is: 'migration' })],
    [1.5, () => ({ is: 'split', to: dice.pick(PLACES) })],
    [1.2, () => ({ is: 'replicas' })],
    [2, () => ({ is: 'noise' })],
    [0.4, () => ({ is: 'random', to: dice.pick(['config', 'secret', 'env'] as const) })],
    [
      1.2,
      () => ({
        is: 'crds',
        install: dice.chance(0.25) ? 'Skip' : undefined,
        upgrade: dice.pick([undefined, undefined, 'Skip', 'CreateReplace'] as const),
      }),
    ],
    [1.5, () => ({ is: 'valuesFrom', to: dice.pick(PLACES) })],
  ];
  const idioms = [
    dice.weighted(plain),
    ...Array.from({ length: dice.between(2, 5) }, () => dice.weighted(any)),
  ];
  return idioms.filter(
    ({ is }, index) => !ONCE.includes(is) || idioms.findIndex((each) => each.is === is) === index,
  );
}

function inputsFrom(dice: Dice, idioms: Idiom[]): Inputs {
  const inputs: Inputs = {};
  for (const input of namedInputs({ idioms })) if (dice.chance(0.75)) inputs[input] = dataFrom(dice, input);
  if (idiomOf({ idioms }, 'list')) {
    for (const input of MEMBERS) if (dice.chance(0.55)) inputs[input] = dataFrom(dice, input);
  }
  for (const idiom of idioms) {
    if (idiom.is === 'required') (inputs[idiom.from.input] ??= {})[idiom.from.key] ??= dice.text();
  }
  return inputs;
}

/** Of POOL. A `3` with a newline is 0 to Helm's `int`. */
function poolValue(dice: Dice, key: string): string {
  if (key === 'replicas') return dice.pick(['1', '2', '3', '5', '8', '3\n']);
  return ['h1', 'h2', 'h3', 'h4', 'h5'].filter(() => dice.chance(0.5)).join() || 'h6';
}

function dataFrom(dice: Dice, input: string): Record<string, string> {
  if (input === POOL) return { hosts: poolValue(dice, 'hosts'), replicas: poolValue(dice, 'replicas') };
  if (isMember(input)) return { role: dice.chance(0.7) ? 'peer' : 'worker', address: dice.text() };
  return Object.fromEntries(KEYS.filter(() => dice.chance(0.8)).map((key) => [key, dice.text()]));
}

function editFrom(dice: Dice, scenario: Scenario, { oracle }: Rehearsal): Edit {
  const { inputs, values } = oracle.world;
  const objects = oracle.liveObjects;
  const special = objects.filter((id) => id === CRD_ID || id === PASSWORD);
  const writable = [
    ...objects.filter((id) => /\/(config|credentials|web)$/.test(id)),
    ...special,
    ...special,
  ];
  const toInput = (input: string, key: string): Edit => {
    const data = inputs[input];
    if (!data) return { do: 'set', input, data: dataFrom(dice, input) };
    const set = (value: string | null): Edit => ({ do: 'set', input, data: { [key]: value } });
    const old = data[key];
    if (input === POOL) {
      const real = key === 'replicas' ? key : 'hosts';
      return { do: 'set', input, data: { [real]: dice.chance(0.9) ? poolValue(dice, real) : null } };
    }
    const other = () => (key === 'role' ? (old === 'peer' ? 'worker' : 'peer') : dice.text());
    return dice.weighted([
      [key === 'role' && old === 'peer' ? 2 : 10, () => set(other())],
      [old && key !== 'role' ? 1 : 0, () => set(old!.endsWith('\n') ? old!.trimEnd() : `${old}\n`)],
      [key === 'role' ? 0 : 0.5, () => set(DEFAULT)],
      [old ? 1.5 : 0, () => set('')],
      [old === undefined ? 0 : 2, () => set(null)],
      [isMember(input) ? 5 : 2.5, () => ({ do: 'delete', input })],
      [isYaml(input) ? 1.5 : 0, () => ({ do: 'garble', input })],
      [1, () => ({ do: 'annotate', input, value: dice.text() })],
    ]);
  };
  const toNamed = () => {
    const { input, key } = dice.pick(scenario.idioms.flatMap(readsOf));
    return toInput(input, key && dice.chance(0.85) ? key : dice.pick(KEYS));
  };
  const write = (): Edit => {
    const object = dice.pick(writable);
    return { do: 'write', object, value: dice.text(), extra: dice.chance(0.3) || undefined };
  };
  return dice.weighted([
    [10, toNamed],
    [
      idiomOf(scenario, 'list') ? 9 : 0,
      () => toInput(dice.pick(MEMBERS), dice.pick(['role', 'address', 'address'])),
    ],
    [
      objects.length > 0 ? 2.5 : 0,
      () => ({
        do: 'deleteObject',
        object: dice.pick([...objects, ...objects.filter((id) => id === PASSWORD || id === MARKER)]),
      }),
    ],
    [writable.length > 0 ? 1.2 + special.length : 0, write],
    [
      idiomOf(scenario, 'valuesFrom') ? 2.5 : 0,
      () => ({
        do: 'setValues',
        values: dice.chance(0.5) ? { ...values, disk: !values.disk } : { ...values, size: dice.text() },
      }),
    ],
  ]);
}

/** What a person might do about a release that is held. Without it, most of a history would be spent in one hold. */
function remedy(dice: Dice, { oracle }: Rehearsal, lastInSync: Inputs): Step | undefined {
  const { inSync, writes } = oracle.expect();
  if (inSync) return undefined;
  if (oracle.valuesChanged && oracle.renders) return { do: 'reconcile' };
  const now = oracle.world.inputs;
  const lost = Object.keys(lastInSync).filter(
    (id) => !now[id] || Object.keys(lastInSync[id]!).some((key) => lastInSync[id]![key] && !now[id]![key]),
  );
  if (writes && (lost.length === 0 || dice.chance(0.5))) return { do: 'approve' };
  if (lost.length === 0) return undefined;
  const input = dice.pick(lost);
  const spare = MEMBERS.find((id) => !now[id] && !lastInSync[id]);
  if (isMember(input) && spare && dice.chance(0.6))
    return { do: 'set', input: spare, data: dataFrom(dice, spare) };
  const renew = dice.chance(0.5);
  const data = Object.entries(lastInSync[input]!).map(([key, old]) => [
    key,
    renew && key !== 'role' && input !== POOL ? dice.text() : old,
  ]);
  return { do: 'set', input, data: Object.fromEntries(data) };
}
