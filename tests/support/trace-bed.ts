import { gunzipSync, gzipSync } from 'node:zlib';
import { parseArguments } from '../../src/app/cli/arguments.js';
import { clusterOf } from '../../src/app/cluster.js';
import { tracePorts } from '../../src/app/tracing.js';
import { verdictOf } from '../../src/domain/trace/verdict.js';
import { DEFAULT_POLICY, type Permit } from '../../src/domain/trace/policy.js';
import { runPass, type PassOptions } from '../../src/tracer/pass.js';
import type { Ports } from '../../src/tracer/ports.js';
import { CONFIG_MAP, object, SECRET, type Api, type Json, type Manifest, type Type } from './api.js';
import { Cluster, type ClusterOptions } from './cluster.js';
import { Flux } from './flux.js';
import { inlineChart } from './inline-chart.js';
import { conditionOf, isIdle } from './releases.js';

const hasEnded = (release: Manifest) => isIdle(release) || conditionOf(release, 'Ready')?.status === 'False';

export interface AppOptions {
  /** The data of the ConfigMap `input`, which is there before the install. */
  input?: Record<string, string>;
  files?: Record<string, string>;
  values?: Json;
  metadata?: Json;
  spec?: Json;
}

export interface TraceOptions extends Partial<PassOptions> {
  allow?: readonly Permit[];
  onRender?: () => void;
}

/** A cluster with Flux, on which each test installs a chart of its own, in a namespace of its own. */
export class TraceBed {
  readonly ports: Ports;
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

  async install(template: string, { input, files, ...options }: AppOptions = {}): Promise<App> {
    const app = new App(this, `app-${++this.apps}`, inlineChart(template, files));
    await this.api.ensureNamespace(app.namespace);
    if (input) await app.setInput(input);
    app.release = await this.flux.create({ id: app.id, chart: app.chart, ...options });
    const ready = conditionOf(await this.flux.until(app.release, hasEnded), 'Ready');
    if (ready.status !== 'True') throw new Error(`The test's chart does not install: ${ready.message}`);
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

  async force(): Promise<void> {
    await this.bed.flux.force(this.release);
    await this.bed.flux.idle(this.release);
  }

  /** One pass, in this process. `summary` lists its changes, and throws if it has failed. */
  async trace({ allow = DEFAULT_POLICY.allow, onRender, ...options }: TraceOptions = {}) {
    let renders = 0;
    const pass = await runPass((await this.bed.api.get(this.release)) as Json, {
      ports: this.bed.ports,
      observer: { rendered: () => (renders++, onRender?.()) },
      signal: new AbortController().signal,
      inCluster: false,
      ...options,
    });
    const { conclusion } = pass;
    return {
      ...pass,
      renders,
      verdict: verdictOf(conclusion, { ...DEFAULT_POLICY, allow }, []),
      get summary(): string[] {
        if (conclusion.state !== 'traced') throw new Error(`Not traced: ${conclusion.message}`);
        return conclusion.changes
          .map(({ action, kind, name, fields }) => [action, `${kind}/${name}`, ...fields].join(' '))
          .sort();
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
