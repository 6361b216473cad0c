/** Plays a rollout, and judges it by Helm's revisions and the Deployments, not by what rendergate reports. */
import { CONFIG_MAP, object, type Api, type Json, type Manifest } from '../../support/api.js';
import { refuseBadCopies } from '../../support/bad-copies.js';
import { clusterGate, clusterGateCrd } from '../../support/cluster-gates.js';
import { installCrds } from '../../support/crds.js';
import { eventually, Hopeless, sleep } from '../../support/eventually.js';
import { configMap, inlineChart } from '../../support/inline-chart.js';
import { revisionOf } from '../../support/releases.js';
import { Controller } from '../../support/rendergate.js';
import { TraceBed } from '../../support/trace-bed.js';
import { DEPLOYMENT, deployment, reportReady } from '../../support/workloads.js';
import type { Mishap, Scenario } from './scenario.js';

const MOST_REACHED = 2;
const PATIENCE = { timeout: 120_000 };

export async function startBed(): Promise<{ bed: TraceBed; stop(): Promise<void> }> {
  const bed = await TraceBed.start();
  await Promise.all([installCrds(bed.api, [clusterGateCrd()]), refuseBadCopies(bed.api)]);
  const stopPods = await runPods(bed.api);
  return { bed, stop: () => (stopPods(), bed.stop()) };
}

const imageOf = ({ spec }: Manifest): string => spec.template.spec.containers[0].image;

/** Plays the kubelet. The image's name says how its pods fare. */
function runPods(api: Api): Promise<() => void> {
  const run = async (workload: Manifest) => {
    await reportReady(api, workload, imageOf(workload) !== 'never-ready');
    if (imageOf(workload) !== 'crashes') return;
    await sleep(500);
    const now = await api.get(workload);
    if (imageOf(now) === 'crashes') await reportReady(api, now, false);
  };
  return api.watch(DEPLOYMENT, {}, (event, workload) => {
    // It may have been deleted meanwhile.
    if (event !== 'DELETED' && workload.status.observedGeneration !== workload.metadata.generation)
      void run(workload).catch(() => {});
  });
}

/** Rejects if the bad input reaches more than two releases, or if the good one does not reach all. */
export async function play(bed: TraceBed, name: string, scenario: Scenario): Promise<{ reached: number }> {
  const fleet = new Fleet(bed, name, scenario);
  try {
    await fleet.install();
    if (scenario.hasHistory) await fleet.deployEverywhere('second');
    const reached = await fleet.deployBad();
    await fleet.deployEverywhere('fixed');
    return { reached };
  } catch (error) {
    throw new Error(`${JSON.stringify(scenario)}\n${error}\n${fleet.log()}`, { cause: error });
  } finally {
    await fleet.stop();
  }
}

class Fleet {
  private releases: Manifest[] = [];
  private readonly pinned = new Set<Manifest>();
  private readonly controllers: Controller[] = [];
  private gate!: Manifest;
  private edits = 0;
  private value = 'first';

  constructor(
    private readonly bed: TraceBed,
    private readonly name: string,
    private readonly scenario: Scenario,
  ) {}

  async install(): Promise<void> {
    const { bed, name, scenario } = this;
    const labels = { fleet: name };
    const home = scenario.hasCopies ? '.Release.Namespace' : `"${name}"`;
    const chart = inlineChart(
      `{{- $value := .Values.pin | default (lookup "v1" "ConfigMap" ${home} "input").data.value }}` +
        configMap('copy', { value: '$value' }) +
        deployment({ image: '{{ $value }}' }),
    );
    const remediation = { remediateLastFailure: scenario.rollsBack };
    const spec = { timeout: '6s', upgrade: { disableWait: !scenario.fluxWaits, remediation } };
    await Promise.all([name, ...this.namespaces].map((each) => bed.api.ensureNamespace(each)));
    await this.setInput('first');
    this.releases = await Promise.all(
      this.namespaces.map((each) =>
        bed.flux.install({ id: `${each}/app`, chart, metadata: { labels }, spec }),
      ),
    );
    const target = { selector: { matchLabels: labels } };
    this.gate = await bed.api.apply(clusterGate(name, { target, trace: { minReady: '2s' } }, labels));
    await this.restart();
    await this.settle();
  }

  async deployEverywhere(value: string): Promise<void> {
    await this.setInput(value);
    await eventually(async () => {
      const free = this.releases.filter((release) => !this.pinned.has(release));
      const images = await Promise.all(free.map(({ metadata }) => this.imageIn(metadata.namespace)));
      if (images.some((image) => image !== value))
        throw new Error(`${value} has not got everywhere: ${images}`);
    }, PATIENCE);
    await this.settle();
  }

  /** Gives the number of releases that Helm tried to upgrade with the bad input. */
  async deployBad(): Promise<number> {
    const { harm, early, late } = this.scenario;
    const before = new Map(this.releases.map((release) => [release, this.newestRevision(release)]));
    const reached = (): Manifest[] => {
      const found = [...before].flatMap(([release, revision]) =>
        this.newestRevision(release) > revision ? release : [],
      );
      if (found.length > MOST_REACHED)
        throw new Hopeless(`The bad input has reached ${found.length} releases.`);
      return found;
    };
    const halt = () =>
      eventually(async () => {
        const waiting = this.scenario.size - reached().length;
        const rows = (await this.status()).targets ?? [];
        const halted = await this.controllers
          .at(-1)!
          .metric('rendergate_unsatisfied_targets', { reason: 'RolloutHalted' });
        if (halted !== waiting) throw new Error(`The rollout has not halted: ${JSON.stringify(rows)}`);
      }, PATIENCE);

    await this.setInput(harm === 'refused' ? 'bad' : harm);
    await eventually(() => reached().length > 0, PATIENCE);
    for (const mishap of early) await this.suffer(mishap, reached());
    await halt();
    for (const mishap of late) {
      await this.suffer(mishap, reached());
      // Nothing marks the end of a wrong force that has not been sent yet.
      await sleep(1000);
      await halt();
    }
    return reached().length;
  }

  log(): string {
    return this.controllers.map(({ stderr }) => stderr).join('--- restart\n');
  }

  async stop(): Promise<void> {
    await this.controllers.at(-1)?.stop();
  }

  private async suffer(mishap: Mishap, reached: Manifest[]): Promise<void> {
    const { api, flux } = this.bed;
    const broken = reached.filter((release) => this.releases.includes(release));
    if (mishap === 'restart') await this.restart();
    if (mishap === 'harmless edit') await this.setInput(this.value);
    for (const release of mishap === 'pin the broken' ? broken : []) {
      this.pinned.add(release);
      await api.patch(release, { spec: { values: { pin: 'pinned' } } });
      await flux.idle(release);
    }
    for (const release of mishap === 'delete the broken' ? broken : []) {
      this.releases = this.releases.filter((each) => each !== release);
      await api.delete(release);
      await eventually(async () => !(await api.exists(release)));
    }
  }

  private get namespaces(): string[] {
    return Array.from({ length: this.scenario.size }, (_, index) => `${this.name}-${index}`);
  }

  private async setInput(value: string): Promise<void> {
    this.value = value;
    const data = { value, comment: String(++this.edits) };
    for (const namespace of this.scenario.hasCopies ? this.namespaces : [this.name])
      await this.bed.api.apply(object(CONFIG_MAP, `${namespace}/input`, { data }));
  }

  private async restart(): Promise<void> {
    await this.stop();
    const args = ['--trace', `--watch-label-selector=fleet=${this.name}`, '--force-burst=10'];
    this.controllers.push(await Controller.start({ kubeconfig: this.bed.cluster.kubeconfig, args }));
  }

  /** Waits until every release is in sync, and no pods are being watched. */
  private settle(): Promise<void> {
    return eventually(async () => {
      const status = await this.status();
      const releases = JSON.stringify(await Promise.all(this.releases.map((each) => this.bed.api.get(each))));
      if (status.counts?.satisfied !== this.releases.length || releases.includes('watching'))
        throw new Error(`Not settled: ${JSON.stringify(status)}`);
    }, PATIENCE);
  }

  private async status(): Promise<Json> {
    return (await this.bed.api.get(this.gate)).status;
  }

  private async imageIn(namespace: string): Promise<string> {
    return imageOf(await this.bed.api.get(object(DEPLOYMENT, `${namespace}/web`)));
  }

  private newestRevision(release: Manifest): number {
    return Math.max(0, ...this.bed.flux.states(release).map((state) => revisionOf(state) ?? 0));
  }
}
