import { gunzipSync, gzipSync } from 'node:zlib';
import { parseArguments } from '../../src/cli/arguments.js';
import { clusterOf } from '../../src/app/cluster.js';
import { tracePorts } from '../../src/app/trace-ports.js';
import { HELM_RELEASE } from '../../src/domain/refs.js';
import { parseRelease } from '../../src/domain/helm-release.js';
import { whyNotTraceable } from '../../src/domain/trace/basis.js';
import { describeHarm } from '../../src/domain/trace/harms.js';
import { verdictOf } from '../../src/domain/trace/verdict.js';
import { DEFAULT_POLICY, type TracePolicy } from '../../src/domain/trace/policy.js';
import { Caches } from '../../src/tracer/caches.js';
import type { Ports } from '../../src/tracer/ports.js';
import type { Request, TraceOptions as Options } from '../../src/tracer/request.js';
import { trace } from '../../src/tracer/trace.js';
import { CONFIG_MAP, object, SECRET, type Api, type Json, type Manifest, type Type } from './api.js';
import { Cluster, type ClusterOptions } from './cluster.js';
import { Flux } from './flux.js';
import { inlineChart } from './inline-chart.js';
import { conditionOf, isIdle } from './releases.js';

const hasEnded = (release: Manifest) => isIdle(release) || conditionOf(release, 'Ready')?.status === 'False';

export function summarize(changes: readonly Json[]): string[] {
  return changes
    .map(({ action, kind, name, fields = [] }) =>
      [action, `${kind}/${name}`, ...fields].filter(Boolean).join(' '),
    )
    .sort();
}

export interface AppOptions {
  /** The data of the ConfigMap `input`, which is there before the install. */
  input?: Record<string, string>;
  /** Other objects that are there before the install. Each is given the release's namespace. */
  objects?: readonly Manifest[];
  files?: Record<string, string>;
  values?: Json;
  metadata?: Json;
  spec?: Json;
}

export interface TraceOptions extends Partial<Options>, Omit<Request, 'release' | 'edit'> {
  onRender?: () => void;
}

/** A cluster with Flux, on which each test installs a chart of its own, in a namespace of its own. */
export class TraceBed {
  readonly ports: Ports;
  readonly caches = new Caches();
  private apps = 0;

  private constructor(
    readonly cluster: Cluster,
    readonly flux: Flux,
  ) {
    this.ports = tracePorts(clusterOf(parseArguments([], []), { KUBECONFIG: cluster.kubeconfig }));
  }

  static async start(options?: ClusterOptions): Promise<TraceBed> {
    const cluster = await Cluster.start(options);
    return new TraceBed(cluster, await Flux.start(cluster));
  }

  get api(): Api {
    return this.cluster.api;
  }

  async install(template: string, options?: AppOptions): Promise<App> {
    const app = await this.create(template, options);
    const ready = conditionOf(await this.flux.until(app.release, hasEnded), 'Ready');
    if (ready.status !== 'True') throw new Error(`The test's chart does not install: ${ready.message}`);
    return app;
  }

  /** Does not wait for Flux. */
  async create(template: string, { input, objects = [], files, ...options }: AppOptions = {}): Promise<App> {
    const app = new App(this, `app-${++this.apps}`, inlineChart(template, files));
    await this.api.ensureNamespace(app.namespace);
    if (input) await app.setInput(input);
    await this.api.applyAll(objects.map((each) => app.ref(each, each.metadata.name, each)));
    app.release = await this.flux.create({ id: app.id, chart: app.chart, ...options });
    return app;
  }

  async stop(): Promise<void> {
    await this.flux.stop();
    await this.cluster.stop();
  }
}

export class App {
  release!: Manifest;

  constructor(
    private readonly bed: TraceBed,
    readonly namespace: string,
    readonly chart: string,
  ) {}

  get id(): string {
    return `${this.namespace}/app`;
  }

  ref(type: Type, name: string, fields?: Json): Manifest {
    return object(type, `${this.namespace}/${name}`, fields);
  }

  async setInput(data: Record<string, string>): Promise<void> {
    await this.bed.api.apply(this.ref(CONFIG_MAP, 'input', { data }));
  }

  /** Has the source serve another chart under the deployed version. */
  async republish(template: string, files?: Record<string, string>): Promise<void> {
    await this.bed.flux.charts.publish(this.id, inlineChart(template, files));
  }

  async force(): Promise<void> {
    await this.bed.flux.force(this.release);
    await this.bed.flux.idle(this.release);
  }

  /** One trace, in this process. `summary` lists its changes, and throws if it has failed. */
  async trace({ onRender, ...options }: TraceOptions = {}) {
    let renders = 0;
    // The real controller may be in the middle of a reconciliation that changes nothing.
    const isBusy = (now: Json) => whyNotTraceable(parseRelease(now))?.reason === 'Tracing';
    const release: Json = await this.bed.flux.until(this.release, (now) => !isBusy(now));
    const result = await trace(
      { ...options, release },
      {
        ports: this.bed.ports,
        observer: { rendered: () => (renders++, onRender?.()) },
        signal: new AbortController().signal,
        inCluster: false,
        caches: this.bed.caches,
        ...options,
      },
    );
    const { conclusion } = result;
    const ref = { ...HELM_RELEASE, namespace: this.namespace, name: 'app' };
    const under = (policy: Partial<TracePolicy>): Json =>
      verdictOf(ref, conclusion, { ...DEFAULT_POLICY, ...policy }, []);
    const verdict = under({});
    const planned = (): Json => {
      if (verdict.state === 'unknown' || verdict.state === 'waiting')
        throw new Error(`Not traced: ${verdict.message}`);
      return verdict.state === 'unsatisfied' ? verdict.plan : { changes: [], holds: [] };
    };
    return {
      ...result,
      renders,
      verdict,
      /** The verdict of a gate with another `trace` than the default. */
      under,
      get plan() {
        return planned();
      },
      get summary(): string[] {
        return summarize(planned().changes);
      },
      /** As `Code: what would happen`, without the namespace. */
      get holds(): string[] {
        return planned().holds.map(
          (hold: Json) => `${hold.code}: ${describeHarm(hold).replaceAll(`${ref.namespace}/`, '')}`,
        );
      },
    };
  }

  /** Rewrites what Helm stored of the first revision. */
  async editStored(edit: (stored: Json) => Json): Promise<void> {
    const ref = this.ref(SECRET, 'sh.helm.release.v1.app.v1');
    const { data } = await this.bed.api.get(ref);
    const stored = JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString());
    const release = btoa(gzipSync(JSON.stringify(edit(stored))).toString('base64'));
    await this.bed.api.patch(ref, { data: { release } });
  }

  editStoredManifest(edit: (manifest: string) => string): Promise<void> {
    return this.editStored((stored) => ({ ...stored, manifest: edit(stored.manifest) }));
  }
}
