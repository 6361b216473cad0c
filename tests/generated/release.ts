/** A scenario's release in the cluster: installs it, makes its edits, and reads what is there. */
import { CONFIG_MAP, object, type Api, type Json, type Manifest } from '../support/api.js';
import { customKind, minimalCrd } from '../support/crds.js';
import { eventually } from '../support/eventually.js';
import { inlineChart } from '../support/inline-chart.js';
import { conditionOf, DETACHED, FORCE_AT, isIdle, REQUESTED_AT, revisionOf } from '../support/releases.js';
import { TRACED, type Bed } from './bed.js';
import { Chart, DEPLOYMENT, typeOf } from './chart.js';
import type { Snapshot } from './compare.js';
import {
  CRD_ID,
  FIRST_VALUES,
  idiomOf,
  isMember,
  isYaml,
  kindOf,
  nameOf,
  PASSWORD,
  type Edit,
  type InputId,
  type Scenario,
} from './scenario.js';
import { RELEASE_TRACE } from '../support/cluster-gates.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** Flux sees the release only during `reconcile`. So a force waits until its plan and the objects have been read. */
export class Release {
  ref!: Manifest;
  private readonly api: Api;
  private readonly chart: Chart;
  private readonly crd: Manifest;
  private readonly membersNamespace: string;
  /** The data of each YAML text. */
  private readonly texts = new Map<InputId, Json>();

  constructor(
    private readonly bed: Bed,
    private readonly scenario: Scenario,
    private readonly namespace: string,
  ) {
    this.api = bed.api;
    this.chart = new Chart(scenario);
    this.crd = minimalCrd(customKind(`${namespace}.example.com/v1`, 'Gizmo'));
    this.membersNamespace = scenario.settings?.listOwnNamespace ? namespace : `${namespace}-members`;
  }

  /** The HelmRelease, as a watch has it. */
  get now(): Manifest {
    return this.bed.flux.states(this.ref).at(-1) ?? this.ref;
  }

  get revision(): number {
    return revisionOf(this.now);
  }

  get forceToken(): string | undefined {
    return this.now.metadata.annotations?.[FORCE_AT];
  }

  async install(): Promise<void> {
    const { scenario } = this;
    const [crds, hasValues] = [idiomOf(scenario, 'crds'), idiomOf(scenario, 'valuesFrom')];
    await this.api.ensureNamespace(
      this.namespace,
      ...(idiomOf(scenario, 'list') ? [this.membersNamespace] : []),
    );
    for (const [input, data] of Object.entries(scenario.inputs)) await this.edit({ do: 'set', input, data });
    if (hasValues) await this.edit({ do: 'setValues', values: FIRST_VALUES });
    // Fetching the OpenAPI schema would be most of an upgrade's cost.
    const action = (policy?: string) => ({ crds: policy, disableOpenAPIValidation: true });
    this.ref = await this.bed.flux.create({
      id: `${this.namespace}/app`,
      chart: inlineChart(this.chart.template, {
        // Releases of one chart may be one rollout, and wait for each other.
        'Chart.yaml': `apiVersion: v2\nname: ${this.namespace}\nversion: 1.0.0\n`,
        ...(crds && { 'crds/gizmo.yaml': JSON.stringify(this.crd) }),
      }),
      spec: {
        valuesFrom: hasValues && [{ kind: 'ConfigMap', name: 'values' }],
        install: {
          ...action(crds?.install),
          serverSideApply: scenario.settings?.clientSide ? false : undefined,
        },
        upgrade: action(crds?.upgrade),
      },
    });
    const failure = await this.fluxResult();
    if (failure) throw new Error(`The generated chart does not install: ${failure}`);
  }

  async startTracing(): Promise<void> {
    await this.api.patch(this.ref, { metadata: { labels: TRACED } });
  }

  /** Lets Flux handle a force or, with `request`, a plain reconciliation. Gives Flux's message if it failed. */
  async reconcile(request?: string): Promise<string | undefined> {
    const annotations = request === undefined ? {} : { [REQUESTED_AT]: request };
    await this.patchAndSee({ metadata: { labels: { [DETACHED]: null }, annotations } });
    return this.fluxResult();
  }

  /** Waits until `now` is up to date. */
  async refresh(): Promise<void> {
    await this.see(await this.api.get(this.ref));
  }

  async deleteRecord(): Promise<void> {
    await this.api.delete(object(RELEASE_TRACE, `${this.namespace}/app`));
    await eventually(() => this.bed.recordOf(this.ref) === undefined);
  }

  async approve(planId: string | null): Promise<void> {
    await this.api.annotate(this.ref, { 'rendergate.dev/approve': planId });
  }

  async edit(edit: Edit): Promise<void> {
    const { api } = this;
    switch (edit.do) {
      case 'garble':
        this.texts.delete(edit.input);
        await api.patch(this.inputRef(edit.input), { data: { text: 'host: [unclosed' } });
        return;
      case 'set': {
        if (isYaml(edit.input)) {
          this.texts.set(edit.input, { ...this.texts.get(edit.input), ...edit.data });
          const lines = Object.entries(this.texts.get(edit.input)).filter(([, value]) => value !== null);
          const text = lines.map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`).join('');
          return this.edit({ do: 'set', input: `ConfigMap/${nameOf(edit.input)}`, data: { text } });
        }
        const ref = this.inputRef(edit.input);
        const { role, ...rest } = edit.data;
        const encode = (value: string | null) =>
          value !== null && ref.kind === 'Secret' ? base64(value) : value;
        const data = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, encode(value)]));
        const exists = await api.exists(ref);
        const content = { ...ref, metadata: { ...ref.metadata, labels: { role } }, data };
        if (exists) await api.patch(ref, content);
        else await api.create(JSON.parse(JSON.stringify(content, (_, value) => value ?? undefined)));
        return;
      }
      case 'delete':
        this.texts.delete(edit.input);
        return api.delete(this.inputRef(edit.input));
      case 'annotate':
        await api.annotate(this.inputRef(edit.input), { note: edit.value });
        return;
      case 'setValues':
        await api.apply(
          object(CONFIG_MAP, `${this.namespace}/values`, {
            data: { 'values.yaml': JSON.stringify(edit.values) },
          }),
        );
        return;
      case 'deleteObject':
        await api.delete(this.objectRef(edit.object));
        await eventually(async () => !(await api.exists(this.objectRef(edit.object))));
        return;
      case 'write':
        await this.bed.otherWriter.patch(this.objectRef(edit.object), this.patchOf(edit));
    }
  }

  /** Every object that the chart could write, and whatever else of those kinds is in the namespace. */
  async snapshot(): Promise<Snapshot> {
    const query = { namespace: this.namespace, labelSelector: 'owner!=helm' };
    const lists = await Promise.all(this.chart.kinds.map((kind) => this.api.list(typeOf(kind), query)));
    const crd = idiomOf(this.scenario, 'crds') && (await this.api.find(this.crd));
    return new Map(
      [...lists.flat(), ...(crd ? [crd] : [])].map((item) => [`${item.kind}/${item.metadata.name}`, item]),
    );
  }

  /** Takes the release away from the controller, with no uninstall. */
  async remove(): Promise<void> {
    if (!this.ref) return;
    await this.api.patch(this.ref, { metadata: { labels: { [DETACHED]: 'true' }, finalizers: null } });
    await this.api.delete(this.ref);
    if (idiomOf(this.scenario, 'crds')) await this.api.delete(this.crd);
  }

  private async fluxResult(): Promise<string | undefined> {
    const ready = () => conditionOf(this.now, 'Ready');
    await eventually(() => isIdle(this.now) || ready()?.status === 'False', {
      timeout: 110_000,
      interval: 25,
    });
    const { status, message } = ready();
    await this.patchAndSee({ metadata: { labels: { [DETACHED]: 'true' } } });
    return status === 'True' ? undefined : message;
  }

  private async patchAndSee(patch: Json): Promise<void> {
    await this.see(await this.api.patch(this.ref, patch));
  }

  /** Waits until `now` is at least this version. */
  private async see({ metadata: { resourceVersion } }: Manifest): Promise<void> {
    await eventually(() => Number(this.now.metadata.resourceVersion) >= Number(resourceVersion), {
      interval: 10,
    });
  }

  private patchOf({ object: id, value, extra }: Edit & { do: 'write' }): Json {
    if (extra) return { metadata: { annotations: { 'example.com/note': value } } };
    if (id === DEPLOYMENT) return { spec: { replicas: 3 } };
    if (id === PASSWORD) return { data: { value: base64(value) } };
    if (id !== CRD_ID) return { data: { fixed: kindOf(id) === 'Secret' ? base64(value) : value } };
    const [version] = this.crd.spec.versions;
    return { spec: { versions: [version, { ...version, name: 'v2', storage: false }] } };
  }

  private inputRef(input: InputId): Manifest {
    return isMember(input)
      ? object(CONFIG_MAP, `${this.membersNamespace}/${nameOf(input)}`)
      : this.objectRef(input.replace(/^Yaml/, 'ConfigMap'));
  }

  private objectRef(id: string): Manifest {
    return id === CRD_ID ? this.crd : object(typeOf(kindOf(id)), `${this.namespace}/${nameOf(id)}`);
  }
}
