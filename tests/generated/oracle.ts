/** Follows a history, and says after each step what a gate with the default policy must do. */
import { isDeepStrictEqual } from 'node:util';
import { Chart, CREDENTIALS, OBJECT_AT, type Render } from './chart.js';
import type { World } from './idioms.js';
import { itemsIn, judgeLosses, lossesOf, type Objection } from './losses.js';
import {
  CRD_ID,
  FIRST_VALUES,
  idiomOf,
  isMember,
  isYaml,
  kindOf,
  MARKER,
  namedInputs,
  PASSWORD,
  POOL,
  type Edit,
  type Inputs,
  type Scenario,
} from './scenario.js';

export interface Expectation {
  /** `may` is for where the documented rules allow both, or depend on what the controller happened to see. */
  force: 'must' | 'may' | 'never';
  why: string;
  /** Unset if the release may be called either. */
  inSync?: boolean;
  /** What the upgrade would write. When this changes, so must the plan's id. Unset if there can be no plan. */
  writes?: string;
}

const certain = (why: string): Objection => ({ certain: true, why });
const doubt = (why: string): Objection => ({ certain: false, why });

export class Oracle {
  readonly chart: Chart;
  world: World;
  private revision = 0;
  private deployed!: { world: World; render: Render };
  /** The inputs at each moment that the controller may take for the last one in sync. Empty before its first look. */
  private baselines: Inputs[] = [];
  /** The controller has restarted since then, so it no longer knows their content. */
  private restarted = false;
  /** Since the last upgrade: the objects that were deleted or overwritten, and the hooks that were switched off. */
  private readonly deleted = new Set<string>();
  private readonly overwritten = new Set<string>();
  private readonly switchedOff = new Set<string>();
  /** Objects that an upgrade has dropped from the manifest, and left in the cluster. */
  private readonly orphans = new Set<string>();
  private crd: 'none' | 'installed' | 'declined' | 'deleted' | 'newer' = 'none';

  constructor(private readonly scenario: Scenario) {
    this.chart = new Chart(scenario);
    this.world = { inputs: scenario.inputs, values: FIRST_VALUES, hasMarker: false };
  }

  get renders(): boolean {
    return this.chart.render(this.world) !== undefined;
  }

  get valuesChanged(): boolean {
    return !isDeepStrictEqual(this.world.values, this.deployed.world.values);
  }

  /** The release's objects that are in the cluster. */
  get liveObjects(): string[] {
    const objects = Object.keys(this.deployed.render.objects).filter((id) => !this.deleted.has(id));
    return ['installed', 'newer'].includes(this.crd) ? [...objects, CRD_ID] : objects;
  }

  /** Flux has installed or upgraded the release. */
  deploy(): void {
    const { world } = this;
    const password = world.password ?? `generated for revision ${this.revision + 1}`;
    const render = this.chart.render({ ...world, password })!;
    for (const [id, { policy }] of Object.entries(this.deployed?.render.objects ?? {})) {
      if (policy === 'keep' && !this.deleted.has(id)) this.orphans.add(id);
    }
    for (const id of Object.keys(render.objects)) this.orphans.delete(id);
    this.world = { ...world, password, hasMarker: true };
    this.deployed = { world: this.world, render };
    for (const set of [this.deleted, this.overwritten, this.switchedOff]) set.clear();
    this.noteHooks();

    const crds = idiomOf(this.scenario, 'crds');
    if (++this.revision === 1) {
      if (crds) this.crd = crds.install === 'Skip' ? 'declined' : 'installed';
      return;
    }
    if (this.writesCrd()) this.crd = 'installed';
    this.baselines = [world.inputs];
    this.restarted = false;
  }

  /** Tells whether the edit applies. One that does not has changed nothing. */
  edit(edit: Edit): boolean {
    const applies = this.applies(edit);
    if (applies) this.change(edit);
    this.noteHooks();
    return applies;
  }

  restart(forgets = false): void {
    this.restarted = true;
    if (forgets) this.baselines = [];
  }

  /** The release is reported in sync. `traced` says that the controller is known to have rendered these very inputs. */
  sawInSync(traced: boolean): void {
    const next = this.chart.render(this.world);
    if (this.valuesChanged || !next) return;
    // A hook or a kept object can differ in a release that is in sync, and the controller may then keep its baseline.
    const asDeployed = this.chart.render(this.deployed.world);
    if (traced && isDeepStrictEqual(next, asDeployed)) {
      this.baselines = [];
      this.restarted = false;
    }
    this.baselines.push(this.world.inputs);
  }

  expect(): Expectation {
    if (this.valuesChanged) return { force: 'never', why: 'the values are not the deployed ones' };
    const next = this.chart.render(this.world);
    if (!next) return { force: 'never', why: 'a required value is missing', inSync: false };

    const { sure, unsure } = this.differences(next);
    if (sure.length + unsure.length === 0)
      return this.crd === 'deleted'
        ? { force: 'never', why: 'no upgrade would bring the CRD back' }
        : { force: 'never', why: 'nothing has changed', inSync: true };
    const state =
      sure.length > 0
        ? { inSync: false, writes: JSON.stringify(sure.map((id) => [id, next.objects[id]])) }
        : {};
    const objections = [
      ...this.losses(next),
      this.harmToPool(next),
      this.takesAway(next),
      idiomOf(this.scenario, 'random') && certain('a random value would be generated again'),
      ...this.harmsToObjects(next),
      ...this.harmsOfHooks(next),
      this.harmToCrd(),
      this.lostYamlKey(),
      sure.length === 0 ? doubt('the cluster may have all that the upgrade would write') : undefined,
    ].filter((objection) => objection !== undefined);
    const gravest = objections.find((objection) => objection.certain) ?? objections[0];
    if (!gravest) return { force: 'must', why: 'the change is harmless', ...state };
    return { force: gravest.certain ? 'never' : 'may', why: gravest.why, ...state };
  }

  private applies(edit: Edit): boolean {
    switch (edit.do) {
      case 'setValues':
        return idiomOf(this.scenario, 'valuesFrom') !== undefined;
      case 'deleteObject':
        return this.liveObjects.includes(edit.object);
      case 'write': {
        const writable = [...Object.values(OBJECT_AT), PASSWORD, CRD_ID];
        return writable.includes(edit.object) && this.liveObjects.includes(edit.object);
      }
      default: {
        const isRead = isMember(edit.input)
          ? idiomOf(this.scenario, 'list')
          : namedInputs(this.scenario).includes(edit.input);
        return Boolean(isRead) && (edit.do === 'set' || edit.input in this.world.inputs);
      }
    }
  }

  private change(edit: Edit): void {
    // Under jest, the objects of `structuredClone` have another prototype, and so equal none of ours.
    const world: World = (this.world = JSON.parse(JSON.stringify(this.world)));
    switch (edit.do) {
      case 'set':
        world.inputs[edit.input] ??= {};
        for (const [key, value] of Object.entries(edit.data)) {
          if (value === null) delete world.inputs[edit.input]![key];
          else world.inputs[edit.input]![key] = value;
        }
        break;
      case 'garble':
        world.inputs[edit.input] = {};
        break;
      case 'delete':
        delete world.inputs[edit.input];
        break;
      case 'setValues':
        world.values = edit.values;
        break;
      case 'deleteObject':
        if (edit.object === CRD_ID)
          this.crd = idiomOf(this.scenario, 'crds')?.install === 'Skip' ? 'declined' : 'deleted';
        else this.deleted.add(edit.object);
        this.overwritten.delete(edit.object);
        if (edit.object === PASSWORD) world.password = undefined;
        if (edit.object === MARKER) world.hasMarker = false;
        break;
      case 'write':
        if (edit.extra && !(edit.object === CRD_ID && this.replacesCrd())) break;
        if (edit.object === CRD_ID) this.crd = 'newer';
        else if (edit.object === PASSWORD) world.password = edit.value;
        else this.overwritten.add(edit.object);
    }
  }

  /** The objects that make the release stale, and those that do so only if the cluster lacks their new content. */
  private differences(next: Render): { sure: string[]; unsure: string[] } {
    const before = this.deployed.render.objects;
    const sure = this.crd === 'deleted' && this.writesCrd() ? [CRD_ID] : [];
    const unsure: string[] = [];
    for (const id of new Set([...Object.keys(before), ...Object.keys(next.objects)].sort())) {
      const [old, now] = [before[id], next.objects[id]];
      if (!now) {
        if (old!.policy !== 'keep' && !this.deleted.has(id)) sure.push(id);
      } else if (!old) (this.orphans.has(id) ? unsure : sure).push(id);
      else if (this.deleted.has(id)) sure.push(id);
      // Whoever rotated the password has written it already.
      else if (id === PASSWORD || isDeepStrictEqual(old.fields, now.fields)) continue;
      else {
        // The server keeps a key that leaves `stringData`, so such a key may be there when it comes back.
        const keepsKeys = id === CREDENTIALS && this.scenario.settings?.stringData;
        const changesValue = Object.keys(old.fields).some(
          (key) => key in now.fields && old.fields[key] !== now.fields[key],
        );
        (keepsKeys && !changesValue ? unsure : sure).push(id);
      }
    }
    return { sure, unsure };
  }

  private losses(next: Render): Objection[] {
    const [deployed, { inputs }] = [this.deployed.world.inputs, this.world];
    // What an arrival adds is as a fresh install would have it, so a loss counts only where something is deployed.
    const whereDeployed = (other: Inputs) => {
      const { objects = {}, hooks = {} } = this.renderWith(other) ?? {};
      const isDeployed = (id: string, key: string) => key in (this.deployed.render.objects[id]?.fields ?? {});
      const fields = Object.entries(objects).map(([id, { fields }]) => [
        id,
        Object.entries(fields).map(([key, value]) => [key, isDeployed(id, key) && value]),
      ]);
      return [
        fields,
        Object.keys(hooks).filter((id) => id in this.deployed.render.hooks || id in next.hooks),
      ];
    };
    const isLess = (other: Inputs) => {
      // Putting a loss back may bring something that was never deployed. That takes nothing away.
      const more = this.renderWith(other)?.objects ?? {};
      const isKnown = (id: string, key: string) =>
        [this.deployed.render, next].some(({ objects }) => key in (objects[id]?.fields ?? {}));
      return Object.entries(more).every(([id, { fields }]) =>
        Object.keys(fields).every((key) => isKnown(id, key)),
      );
    };
    const sure = judgeLosses(deployed, inputs, (other) => whereDeployed(isLess(other) ? other : inputs));
    const kept = Object.entries(this.deployed.render.objects).some(
      ([id, { policy }]) => !next.objects[id] && (policy === 'keep' || this.deleted.has(id)),
    );
    // The server keeps a key that leaves `stringData`.
    const keepsKey =
      this.scenario.settings?.stringData &&
      Object.keys(this.deployed.render.objects[CREDENTIALS]?.fields ?? {}).some(
        (key) => !(key in (next.objects[CREDENTIALS]?.fields ?? {})),
      );
    const possible = [deployed, ...this.baselines].map((before) =>
      judgeLosses(before, inputs, this.renderWith),
    );
    return [
      sure && { ...sure, certain: sure.certain && !kept && !keepsKey },
      possible.some(Boolean) ? doubt('a loss may matter') : undefined,
      this.restarted || this.baselines.length === 0 ? this.withoutOldContent(next) : undefined,
    ];
  }

  /** Then a force is sure only for a plain value in the place of another, and for the first value of a new input. */
  private withoutOldContent(next: Render): Objection {
    const [before, now] = [this.deployed.world.inputs, this.world.inputs];
    const isPlain = (text = '') => /^v\d+$/.test(text);
    const isSimple = (id: string) =>
      !isMember(id) &&
      id !== POOL &&
      Object.keys({ ...before[id], ...now[id] }).every(
        (key) =>
          before[id]?.[key] === now[id]?.[key] ||
          (isPlain(now[id]?.[key]) && (!before[id] || isPlain(before[id][key]))),
      );
    const changed = Object.keys({ ...before, ...now }).filter(
      (id) => !isDeepStrictEqual(before[id], now[id]),
    );
    const isNew = (id: string) => !before[id];
    const addsSomething = !isDeepStrictEqual(
      ...([this.deployed.render, next].map(({ objects }) =>
        Object.entries(objects).map(([id, { fields }]) => [id, Object.keys(fields)]),
      ) as [unknown, unknown]),
    );
    const isSure =
      changed.every(isSimple) &&
      this.world.password === this.deployed.world.password &&
      (!addsSomething ||
        (changed.length === 1 && isNew(changed[0]!) && this.baselines.every((each) => !each[changed[0]!])));
    return isSure ? undefined : doubt('the old content of the inputs is unknown');
  }

  private harmToPool(next: Render): Objection {
    const [before, now] = [this.deployed.world, this.world].map(({ inputs }) => inputs[POOL] ?? {});
    for (const [id, { fields }] of Object.entries(next.objects)) {
      const old = this.deployed.render.objects[id]?.fields.value;
      if (kindOf(id) === 'StatefulSet' && Number(fields.value) < Number(old))
        return certain('a database would be scaled down');
    }
    const [had, has] = [before!, now!].map(({ hosts = '' }) => hosts.split(',').filter(Boolean));
    if (!idiomOf(this.scenario, 'split') || had!.every((host) => has!.includes(host))) return undefined;
    if (has!.length < had!.length && has!.some((host) => had!.includes(host)))
      return certain('a text has lost members');
    return has!.length === 1 && had!.length === 1 ? undefined : doubt('a text has other members');
  }

  /** Even an arrival may not take a field away. A member's field may give way to another's. */
  private takesAway(next: Render): Objection {
    for (const [id, { fields }] of Object.entries(this.deployed.render.objects)) {
      const now = next.objects[id]?.fields ?? fields;
      const gone = Object.keys(fields).filter((key) => !(key in now));
      const isReplaced = Object.keys(now).some((key) => !(key in fields));
      // The server keeps a key that leaves `stringData`.
      const mayStay = id === CREDENTIALS && this.scenario.settings?.stringData;
      if (gone.some((key) => !key.startsWith('list')))
        return isReplaced || mayStay
          ? doubt('a field may give way to another')
          : certain('a field would be removed');
    }
    return undefined;
  }

  private readonly renderWith = (inputs: Inputs) => this.chart.render({ ...this.world, inputs });

  private harmsToObjects(next: Render): Objection[] {
    return Object.entries(this.deployed.render.objects).map(([id, { policy }]) => {
      if (!this.deleted.has(id)) {
        if (!next.objects[id]) return policy === 'keep' ? undefined : certain('an object would be removed');
        return this.overwritten.has(id) ? certain("another writer's field would be overwritten") : undefined;
      }
      if (!next.objects[id]) return undefined;
      if (id === PASSWORD) return certain('the kept password would be regenerated');
      if (['PersistentVolumeClaim', 'Store'].includes(kindOf(id)))
        return certain('a claim would be recreated without its data');
      return policy && kindOf(id) !== 'ServiceAccount'
        ? doubt('a kept object may stand for data')
        : undefined;
    });
  }

  private harmsOfHooks(next: Render): Objection[] {
    return Object.entries(next.hooks).flatMap(([id, { condition }]) => {
      const content = (inputs: Inputs) =>
        this.renderWith(inputs)?.hooks[id]?.fields ?? next.hooks[id]!.fields;
      const stored = this.deployed.render.hooks[id]?.fields;
      if (stored && judgeLosses(this.deployed.world.inputs, this.world.inputs, content)?.certain)
        return certain('a hook would run without a value that it had');
      // The release may have been in sync since the hook's input changed.
      if (stored && !isDeepStrictEqual(stored, next.hooks[id]!.fields) && this.withoutOldContent(next))
        return doubt('the old input of a hook is unknown');
      if (!condition) return [];
      const isStored = id in this.deployed.render.hooks;
      const ranLastTime = this.revision > 1 && isStored;
      // An input that has come back only puts things as they were at the install.
      const isAsInstalled = isStored && condition === 'present';
      if (!ranLastTime && !isAsInstalled && this.switchedOff.has(id))
        return certain('a lookup has switched a hook on');
      return ranLastTime && !this.switchedOff.has(id)
        ? []
        : doubt('a hook that depends on a lookup would run');
    });
  }

  private noteHooks(): void {
    const on = this.chart.render(this.world)?.hooks;
    for (const id of this.chart.hookIds(this.world)) if (on && !on[id]) this.switchedOff.add(id);
  }

  /** A text counts as one value, so a key or word that leaves it may hold the change of another. */
  private lostYamlKey(): Objection {
    const histories = [this.deployed.world.inputs, ...this.baselines];
    const losses = histories.flatMap((before) => lossesOf(before, this.world.inputs));
    const isShorter = histories.some((before) =>
      Object.entries(before).some(
        ([id, data]) =>
          isYaml(id) &&
          Object.keys(data).some((key) => itemsIn(this.world.inputs[id]?.[key]) < itemsIn(data[key])),
      ),
    );
    return isShorter || losses.some(({ input }) => isYaml(input))
      ? doubt('a YAML text has lost words')
      : undefined;
  }

  private harmToCrd(): Objection {
    if (this.crd === 'deleted') return doubt('the CRD of crds/ was deleted');
    if (!this.writesCrd()) return undefined;
    if (this.crd === 'declined') return certain('a CRD that the install skipped would be created');
    return this.crd === 'newer' ? certain('a newer CRD would be overwritten') : undefined;
  }

  /** Without server-side apply, Flux replaces the whole CRD, and so drops whatever another writer has added. */
  private replacesCrd(): boolean {
    const { settings } = this.scenario;
    return idiomOf(this.scenario, 'crds')?.upgrade === 'CreateReplace' && settings?.clientSide === true;
  }

  private writesCrd(): boolean {
    const crds = idiomOf(this.scenario, 'crds');
    if (!crds || crds.upgrade === 'Skip') return false;
    return this.crd !== 'newer' || this.replacesCrd() || !this.scenario.settings?.clientSide;
  }
}
