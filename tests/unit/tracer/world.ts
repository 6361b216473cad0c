/** A release for table tests of the tracer's decisions: its chart is a function, and its cluster a list of objects. */
import { parseHelmSettings } from '../../../src/domain/helm-settings.js';
import { isRecord } from '../../../src/domain/json.js';
import { refId } from '../../../src/domain/refs.js';
import { describeHarm } from '../../../src/domain/trace/harms.js';
import { planOf } from '../../../src/domain/trace/holds.js';
import { DEFAULT_POLICY, type TracePolicy } from '../../../src/domain/trace/policy.js';
import { queryId } from '../../../src/domain/trace/query.js';
import { TraceFailure } from '../../../src/domain/trace/failure.js';
import { mergeValues } from '../../../src/flux/values.js';
import { asServed } from '../../../src/tracer/dry-run/compare-live.js';
import { groupOf } from '../../../src/tracer/load/api-request.js';
import { Vocabulary } from '../../../src/tracer/load/vocabulary.js';
import { assessDeployed, inputsFor } from '../../../src/tracer/plan/assessment.js';
import { overridden } from '../../../src/tracer/render/answers.js';
import { readObject } from '../../../src/tracer/render/manifest.js';
import type { Json } from '../../support/api.js';
import { lastingHooks } from '../../../src/tracer/upgrade/settings.js';
import { createHash, randomBytes } from 'node:crypto';
import { PERMITS } from '../../../src/domain/trace/harms.js';
import { bcrypt } from 'hash-wasm';
import { HASH_MARK } from '../../../src/tracer/load/pin.js';
import { claimOwnersOf } from '../../../src/tracer/harms/claims.js';

/** What a template can ask. `get` and `list` take a kind as `v1/ConfigMap`, and `data` decodes that of a Secret. */
export interface Helm {
  get(type: string, name: string): Json;
  list(type: string): Json[];
  data(kind: 'ConfigMap' | 'Secret', name: string): Json;
  has(group: string): boolean;
  required<T>(value: T): T;
  randAlphaNum(): string;
  htpasswd(password: string): string;
  now(): string;
  keys(map: Json): string[];
  kubeVersion: string;
  isUpgrade: boolean;
  revision: number;
}

/** It gives the objects and hooks, among which anything falsy is left out. */
export type Chart = (helm: Helm) => Json[];

const NAMESPACE = 'shop';

/** A chart is synchronous and hashing is not, so `htpasswd` leaves a mark that this replaces. */
async function withHashes(documents: Json[]): Promise<Json[]> {
  let text = JSON.stringify(documents);
  for (const [mark, password] of text.matchAll(/<hash (\w+) \w+>/g)) {
    const hash = await bcrypt({ password: password!, salt: randomBytes(16), costFactor: 10 });
    text = text.replace(mark, () => hash);
  }
  return text.includes('$2a$') ? JSON.parse(text) : documents;
}

export function thing(type: string, name: string, { metadata, ...body }: Json = {}): Json {
  const at = type.lastIndexOf('/');
  return {
    apiVersion: type.slice(0, at),
    kind: type.slice(at + 1),
    metadata: { name, ...metadata },
    ...body,
  };
}

export const configMap = (name: string, data: Json = {}, metadata?: Json) =>
  thing('v1/ConfigMap', name, { data, metadata });

export function secret(name: string, plain: Record<string, string> = {}, metadata?: Json): Json {
  const data = Object.fromEntries(Object.entries(plain).map(([key, value]) => [key, btoa(value)]));
  return thing('v1/Secret', name, { data, metadata });
}

/** `pod` is added to the pod's spec. */
export const deployment = (name = 'web', pod: Json = {}, annotations?: Json) =>
  thing('apps/v1/Deployment', name, {
    spec: { replicas: 1, template: { metadata: { annotations }, spec: pod } },
  });

export const annotated = (object: Json, annotations: Json) =>
  mergeValues(object, { metadata: { annotations } }) as Json;

export const hook = (object: Json, events = 'pre-upgrade') => annotated(object, { 'helm.sh/hook': events });

/** A release that also copies the ConfigMap `input`, whose value has changed from one to two since the install. */
export async function changed(
  chart: (helm: Helm, value: string) => Json[],
  spec: Json = {},
  inputs: Json[] = [],
) {
  const whole: Chart = (helm) => {
    const { value = 'none' } = helm.data('ConfigMap', 'input');
    return [configMap('output', { value }), ...chart(helm, value)];
  };
  // The vocabulary is read from the chart's text.
  whole.toString = () => `value ${chart}`;
  const world = await World.install(whole, [configMap('input', { value: 'one' }), ...inputs], spec);
  world.inSync = await world.trace();
  return world.put(configMap('input', { value: 'two' }));
}

const refOf = ({ apiVersion, kind, metadata }: Json) => ({
  apiGroup: groupOf(apiVersion),
  kind,
  namespace: NAMESPACE,
  name: metadata.name,
});

export class World {
  readonly cluster = new Map<string, Json>();
  /** The API groups that `has` finds. */
  readonly groups = new Set<string>();
  stored: Json = { objects: [], hooks: [] };
  previous?: Json;
  /** The trace that `changed` made before its change, to serve as a baseline. */
  inSync?: Json;
  revision = 0;
  kubeVersion = '1.34.3';
  renders = 0;
  /** What the chart's text has besides its function, such as the words of a helper that it calls. */
  words = '';
  /** Seconds. Each write takes ten. */
  private clock = 0;
  private deployedAt = 0;

  private constructor(
    public chart: Chart,
    private readonly spec: Json,
  ) {}

  static async install(
    chart: Chart,
    inputs: Json[] = [],
    spec: Json = {},
    groups: string[] = [],
  ): Promise<World> {
    const world = new World(chart, spec).put(...inputs);
    for (const group of groups) world.groups.add(group);
    return world.upgrade();
  }

  get apis() {
    return new Map([...this.groups].map((group) => [group, 'served'])).set('Kubernetes', this.kubeVersion);
  }

  /** Creates or replaces objects. */
  put(...objects: Json[]): this {
    for (const object of objects) {
      const id = refId(refOf(object));
      const { uid = `uid-${this.clock}`, creationTimestamp = new Date(this.clock * 1000).toISOString() } =
        this.cluster.get(id)?.metadata ?? {};
      const time = new Date(this.clock * 1000).toISOString();
      const managedFields = [...(object.metadata.managedFields ?? []), { manager: 'helm', time }];
      const resourceVersion = String((this.clock += 10));
      this.cluster.set(id, {
        ...object,
        metadata: {
          ...object.metadata,
          namespace: NAMESPACE,
          uid,
          creationTimestamp,
          resourceVersion,
          managedFields,
        },
      });
    }
    return this;
  }

  delete(...objects: Json[]): this {
    for (const object of objects) this.cluster.delete(refId(refOf(object)));
    return this;
  }

  /** As another writer: merges the fields into the live object, and takes them over. */
  patch(object: Json, fields: Json, manager = 'kubectl'): this {
    const fieldSet = (value: unknown): Json =>
      isRecord(value)
        ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [`f:${key}`, fieldSet(inner)]))
        : {};
    const managedFields = [{ manager, operation: 'Update', fieldsV1: fieldSet(fields) }];
    const live = this.cluster.get(refId(refOf(object)));
    return this.put([fields, { metadata: { managedFields } }].reduce(mergeValues, live));
  }

  /** Does what Flux would. A hook that runs stays in the cluster. */
  async upgrade(): Promise<this> {
    const next = await this.render(
      { mode: this.revision === 0 ? 'install' : { upgradeTo: this.revision + 1 } },
      new Map(),
    );
    for (const { id, kept } of this.stored.objects)
      if (!kept && !next.objects.some((other: Json) => other.id === id)) this.cluster.delete(id);
    this.deployedAt = this.clock * 1000 - 1;
    this.put(...next.objects.map(asServed));
    const event = this.revision === 0 ? /-install/ : /-upgrade/;
    this.put(...next.hooks.filter(({ events }: Json) => event.test(events)).map(asServed));
    this.previous = this.stored;
    this.stored = next;
    this.revision++;
    return this;
  }

  /** Its dry run is skipped, so a plan goes by the live objects alone. `more` replaces parts of it. */
  subject(more: Json = {}): Json {
    const [lookups, renders] = [new Map<string, Json>(), new Map()];
    const vocabulary = new Vocabulary();
    const groups = [...String(this.chart).matchAll(/\bhas\(['"](.*?)['"]/g)].map(
      ([, group]) => `APIVersions.Has "${group}/v1"`,
    );
    const text = String(this.chart)
      .replace(/\b(revision|isUpgrade|kubeVersion)\b/g, (word) => word[0]!.toUpperCase() + word.slice(1))
      .replaceAll('Object.keys', '');
    vocabulary.add(`lookup ${groups.join(' ')} ${text} ${this.words}`);
    vocabulary.addTemplate(`{{ ${`chart ${text} ${this.words}`.match(/\w+/g)!.join(' ')} }}`);
    const settings = parseHelmSettings({
      metadata: { namespace: NAMESPACE, name: 'app' },
      // As in the API tests, no pod ever starts.
      spec: { ...this.spec, upgrade: { disableWait: true, ...this.spec.upgrade } },
    } as Json);
    const release: Json = {
      ...{ name: 'app', namespace: NAMESPACE, revision: this.revision, deployedAt: this.deployedAt },
      ...{ applyMethod: 'ssa', bytes: Buffer.from('stored') },
      mode: this.revision > 1 ? { upgradeTo: this.revision } : 'install',
    };
    const absent = new Set(
      [...this.stored.objects, ...lastingHooks({ action: 'upgrade', settings, stored: this.stored, release })]
        .map(({ id }: Json) => id)
        .filter((id: string) => !this.cluster.has(id)),
    );
    return {
      ...{
        vocabulary,
        absent,
        settings,
        release,
        action: 'upgrade',
        stored: this.stored,
        crds: [],
        observer: {},
      },
      answers: {
        get lookups() {
          return [...lookups.values()];
        },
      },
      log: { dependOn() {}, dependOnContent() {} },
      dryRun: {
        run: async (applied: Json[], others: Json[]) => ({
          objects: new Map([...applied, ...others].map(({ id }) => [id, { now: this.cluster.get(id) }])),
          skipped: 'there is no server',
        }),
      },
      render: (variation: Json) => {
        // As in the renderer, a real render is made only once.
        const isReal = !variation.seed && !variation.overrides && !variation.values;
        const key = isReal ? JSON.stringify(variation.mode) : variation;
        if (!renders.has(key)) renders.set(key, (this.renders++, this.render(variation, lookups)));
        return renders.get(key);
      },
      apis: this.apis,
      read: async ({ apiGroup, kind, name }: Json) => {
        const isServed = !apiGroup.includes('.') || apiGroup.endsWith('.k8s.io') || this.groups.has(apiGroup);
        const items = [...this.cluster.values()].filter(
          (each) => each.kind === kind && (!name || each.metadata.name === name),
        );
        return isServed ? items : undefined;
      },
      hasHelm3: false,
      terminating: async () => [],
      previous: async () => this.previous,
      correctsDrift: this.spec.driftDetection?.mode === 'enabled',
      ...more,
    };
  }

  /** The result serves as a later trace's `baseline`. `holds` are as `Code: what would happen`, without the namespace. */
  async trace(more: Json = {}, policy: Partial<TracePolicy> = {}) {
    const subject = this.subject(more);
    const assessment = await assessDeployed(subject, more.alwaysPlan);
    const { conclusion } = assessment;
    const plan =
      conclusion.state === 'stale' ? planOf(conclusion, { ...DEFAULT_POLICY, ...policy }) : undefined;
    return {
      ...assessment,
      plan,
      state: conclusion.state,
      inputs: await inputsFor(subject),
      apis: subject.apis,
      claimOwners: await claimOwnersOf(subject),
      summary: (plan?.changes ?? [])
        .map(({ action, kind, name, fields }) => [action, `${kind}/${name}`, ...fields].join(' '))
        .sort(),
      holds: (plan?.holds ?? []).map(
        (hold) => `${hold.code}: ${describeHarm(hold).replaceAll(`${NAMESPACE}/`, '')}`,
      ),
    };
  }

  private async render({ mode, overrides, seed }: Json, lookups: Map<string, Json>): Promise<Json> {
    const find = (type: string, name?: string): Json[] => {
      const query = { ...refOf(thing(type, '')), name };
      const all = [...this.cluster].sort(([a], [b]) => (a < b ? -1 : 1));
      const objects = all.flatMap(([id, object]) =>
        (name ? id === queryId(query) : id.startsWith(queryId(query))) ? object : [],
      );
      if (overrides) return [...overridden({ query, objects }, overrides)];
      if (!lookups.has(queryId(query))) lookups.set(queryId(query), { query, objects });
      return objects;
    };
    const generate = (argument = '') =>
      createHash('sha256')
        .update(seed ? seed.random + argument : crypto.randomUUID())
        .digest('hex')
        .slice(0, 24);
    const documents = this.chart({
      get: (type, name) => find(type, name)[0],
      list: (type) => find(type),
      data: (kind, name) =>
        Object.fromEntries(
          Object.entries<string>(find(`v1/${kind}`, name)[0]?.data ?? {}).map(([key, value]) => [
            key,
            kind === 'Secret' ? atob(value) : value,
          ]),
        ),
      has: (group) => this.groups.has(group) && !overrides?.hiddenGroups?.includes(group),
      required: (value) => {
        if (!value) throw new TraceFailure('RenderFailed', 'the chart calls fail or required', 'lasting');
        return value;
      },
      randAlphaNum: () => generate(),
      htpasswd: (password) =>
        seed
          ? `${HASH_MARK}${seed.random}x${Buffer.from(password).toString('hex')}x`
          : `<hash ${password} ${generate()}>`,
      now: () => (seed ? ['2031-01-02', '2042-11-23'][seed.noise]! : `2026-12-${10 + (this.renders % 20)}`),
      keys: (map) => {
        const sorted = Object.keys(map).sort();
        return (seed ? seed.noise : this.renders % 2) ? sorted.reverse() : sorted;
      },
      kubeVersion: overrides?.olderKubernetes
        ? this.kubeVersion.replace(/(\d+)\.(\d+)$/, (_, minor, patch) => `${minor - 1}.${+patch + 1}`)
        : this.kubeVersion,
      isUpgrade: mode !== 'install',
      revision: mode.upgradeTo ?? 1,
    });
    const answers = {
      resource: async (_: string, kind: string) => ({ kind, plural: kind, namespaced: true }),
    };
    const read = (document: Json) => readObject(document, { name: 'app', namespace: NAMESPACE, answers });
    const found: Json[] = await Promise.all((await withHashes(documents.filter(Boolean))).map(read));
    return { objects: found.filter(({ events }) => !events), hooks: found.filter(({ events }) => events) };
  }
}

export const allowWordOf = (code: string) => PERMITS.find((word) => word === code);
