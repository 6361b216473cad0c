import { expect } from '@jest/globals';
import { CONFIG_MAP, EVENT, object, type Json, type Manifest } from './api.js';
import { clusterGate } from './cluster-gates.js';
import { eventually, found } from './eventually.js';
import { configMap, inlineChart } from './inline-chart.js';
import { LEDGER } from './releases.js';
import { Controller, rendergate } from './rendergate.js';
import type { TraceBed } from './trace-bed.js';

export { refuseBadCopies } from './bad-copies.js';

export interface GroupOptions {
  size?: number;
  /** Further documents of the chart, in which `$shared` is the shared input's data. */
  template?: string;
  /** Laid over the spec of the gate, and of each release. */
  gate?: Json;
  spec?: Json;
}

/** Releases, each in its own namespace, that copy one shared ConfigMap; with a gate and a controller of their own. */
export class TracedGroup {
  releases: Manifest[] = [];
  gate!: Manifest;
  controller!: Controller;

  constructor(
    private readonly bed: Pick<TraceBed, 'api' | 'cluster' | 'flux'>,
    readonly name: string,
  ) {}

  async install({ size = 1, template = '', gate, spec }: GroupOptions = {}): Promise<this> {
    const { api, flux } = this.bed;
    const labels = { group: this.name };
    await api.ensureNamespace(this.name);
    await this.setInput({ value: 'first' });
    const lookup = `{{- $shared := (lookup "v1" "ConfigMap" "${this.name}" "shared").data | default dict }}`;
    // Two groups with one chart would be one rollout.
    const files = { 'Chart.yaml': `apiVersion: v2\nname: ${this.name}\nversion: 1.0.0\n` };
    const chart = inlineChart(lookup + configMap('copy', { value: '$shared.value' }) + template, files);
    this.releases = await Promise.all(
      Array.from({ length: size }, (_, index) =>
        flux.install({ id: `${this.name}-${index}/app`, chart, metadata: { labels }, spec }),
      ),
    );
    const target = { selector: { matchLabels: labels } };
    this.gate = await api.apply(clusterGate(this.name, { target, trace: {}, ...gate }, labels));
    return this;
  }

  get flags(): string[] {
    return ['--trace', `--watch-label-selector=group=${this.name}`, '--force-burst=10'];
  }

  /** Starts the controller, in the place of any that runs. */
  async run(args: string[] = [], kubeconfig = this.bed.cluster.kubeconfig): Promise<void> {
    await this.stop();
    this.controller = await Controller.start({ kubeconfig, args: [...this.flags, ...args] });
  }

  async stop(): Promise<void> {
    await this.controller?.stop();
  }

  async setInput(data: Record<string, string>): Promise<void> {
    await this.bed.api.apply(object(CONFIG_MAP, `${this.name}/shared`, { data }));
  }

  /** Waits until this controller finds every release in sync. */
  async inSync(): Promise<void> {
    await eventually(async () => {
      const count = await this.controller.metric('rendergate_targets_by_standing', { standing: 'in sync' });
      expect(count).toBe(this.releases.length);
    });
  }

  /** Waits for a row of the gate's status that matches. */
  row(wanted: Json): Promise<Json> {
    return eventually(async () => {
      const { targets = [] } = (await this.bed.api.get(this.gate)).status;
      const matches = expect.objectContaining(wanted);
      expect(targets).toContainEqual(matches);
      return targets.find((row: Json) => matches.asymmetricMatch(row));
    });
  }

  async check(...args: string[]): Promise<string> {
    return (
      await rendergate(['check', `--kubeconfig=${this.bed.cluster.kubeconfig}`, ...this.flags, ...args])
    ).stdout;
  }

  async checked(...args: string[]): Promise<Json[]> {
    return JSON.parse(await this.check('-o', 'json', ...args)).gates[0].targets;
  }

  async page(query = ''): Promise<string> {
    return (await fetch(`${await this.controller.url('metrics')}/${query}`)).text();
  }

  /** Waits for an Event on the release, and gives its message. */
  async event(release: Manifest, reason: string): Promise<string> {
    const { namespace } = release.metadata;
    const event = await found(async () =>
      (await this.bed.api.list(EVENT, { namespace })).find((each) => each.reason === reason),
    );
    return event.message;
  }

  async ledger(release: Manifest): Promise<Json> {
    return JSON.parse((await this.bed.api.get(release)).metadata.annotations?.[LEDGER] ?? '{}');
  }

  forces(): number[] {
    return this.releases.map((release) => this.bed.flux.forces(release).length);
  }

  /** Waits until every release has this value in its copy. */
  async copies(value: string): Promise<void> {
    const copy = ({ metadata }: Manifest) =>
      this.bed.api.get(object(CONFIG_MAP, `${metadata.namespace}/copy`));
    await eventually(async () => {
      const values = (await Promise.all(this.releases.map(copy))).map(({ data }) => data.value);
      expect(values).toEqual(this.releases.map(() => value));
    });
  }
}
