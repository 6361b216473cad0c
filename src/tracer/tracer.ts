import { parseLedger, LEDGER_ANNOTATION } from '../domain/force/ledger.js';
import { parseRelease, reasonOf, type Release } from '../domain/helm-release.js';
import { parseHelmSettings, type HelmSettings } from '../domain/helm-settings.js';
import { numberAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef } from '../domain/refs.js';
import { failureOf } from '../domain/trace/basis.js';
import type { Evidence } from './evidence.js';
import { TraceFailure } from './failure.js';
import { readAttemptedRelease } from './fetch/attempted-release.js';
import { fetchChart, type ChartOptions } from './fetch/deployed-chart.js';
import type { Renderable, StoredRelease } from './fetch/stored-release.js';
import type { Inputs } from './inputs.js';
import { DryRun, type Actor } from './live/dry-run.js';
import { assess, waiting, type Assessment } from './plan/assess.js';
import { assessFailed } from './plan/failed.js';
import type { Subject } from './plan/subject.js';
import { assessUnstored } from './plan/unstored.js';
import type { Observer } from './ports.js';
import { Answers } from './render/answers.js';
import { makeCertificate } from './render/proxy.js';
import { Renderer } from './render/renderer.js';
import { Storage, type Revisions } from './revisions.js';
import type { Workspace } from './workspace.js';

export interface TracerOptions extends ChartOptions {
  readonly observer: Observer;
  /** As helm-controller's flag of that name. */
  readonly defaultServiceAccount?: string;
  /** helm-controller's own. */
  readonly fluxServiceAccount?: { readonly namespace: string; readonly name: string };
  /** As in `Subject`. */
  readonly since?: Inputs;
  /** Bounds the runs of helm across passes. */
  readonly limitRenders?: <T>(render: () => Promise<T>) => Promise<T>;
}

const NOT_TRIED = waiting(
  'TargetBusy',
  'the release is traced once Flux has deployed the chart and the values that it has now',
);

/** Gathers what one pass needs of a release, and hands it to the assessment that fits the release's state. */
export class Tracer {
  readonly #release: Release;
  readonly #settings: HelmSettings;
  readonly #storage: Storage;

  constructor(
    private readonly object: KubeObject,
    private readonly options: TracerOptions,
    private readonly evidence: Evidence,
    private readonly space: Workspace,
  ) {
    this.#release = parseRelease(object);
    this.#settings = parseHelmSettings(object);
    this.#storage = new Storage(this.#release, this.#settings, options.ports, space.limits);
  }

  async run(): Promise<Assessment> {
    this.options.observer.step?.('reading the stored release');
    const revisions = await this.#storage.revisions(this.evidence.dependOn);
    switch (revisions.type) {
      case 'deployed': {
        const subject = await this.#subject(revisions.deployed, revisions.deployed, revisions.deployed);
        return subject ? assess(subject) : NOT_TRIED;
      }
      case 'failed':
        return this.#failed(revisions);
      case 'unstored':
        return this.#unstored(revisions.deployed);
      case 'changed-by-hand': {
        // Helm's storage goes with its namespace, too.
        const [namespace] = await this.evidence.terminating([this.#settings.storageNamespace ?? '']);
        return namespace
          ? waiting('ObjectTerminating', `${describeRef(namespace)} is still being deleted`)
          : waiting('ChangedByHand', revisions.message);
      }
    }
  }

  async #failed({ failed, deployed }: Extract<Revisions, { type: 'failed' }>): Promise<Assessment> {
    const isRolledBack = deployed !== undefined && deployed.revision > failed.revision;
    const subject = await this.#subject(failed, failed, isRolledBack ? deployed : failed);
    if (subject === undefined) return NOT_TRIED;
    const ledger = parseLedger(this.object.metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
    const isOurs =
      ledger?.generation === this.#release.generation &&
      (ledger.end?.outcome ?? 'failed') === 'failed' &&
      (numberAt(ledger.baseline, 'revision') ?? 0) < failed.revision;
    return assessFailed(subject, {
      failed: await subject.renderer.storedAll(failed),
      deployed: deployed && (await subject.renderer.storedAll(deployed)).objects,
      description: failed.description,
      isRolledBack,
      mayRetry: isOurs && reasonOf(this.#release, 'Reconciling', 'True') === undefined,
    });
  }

  async #unstored(deployed: StoredRelease | undefined): Promise<Assessment> {
    const attempted = await readAttemptedRelease(
      this.#release,
      this.#settings,
      this.options.ports,
      this.evidence.dependOn,
    );
    if (attempted === undefined) return NOT_TRIED;
    const upgrade = deployed && {
      mode: { upgradeTo: deployed.revision + 1 },
      chart: { ...attempted.chart, name: deployed.chart.name },
      defaults: deployed.defaults,
    };
    const subject = await this.#subject({ ...attempted, ...upgrade }, undefined, deployed);
    return subject ? assessUnstored(subject, this.#release.newest?.status === 'uninstalled') : NOT_TRIED;
  }

  /** `rendered` has the chart and the values, and is `stored` if Helm has it. `newest` is what the cluster has of it. */
  async #subject(
    rendered: Renderable,
    stored: StoredRelease | undefined,
    newest: StoredRelease | undefined,
  ): Promise<Subject | undefined> {
    const { options, evidence, space } = this;
    const { ports, observer, caches, since, limitRenders = (render) => render() } = options;
    const [release, settings] = [this.#release, this.#settings];
    observer.step?.('fetching the chart');
    const chart = await fetchChart({ release, settings, stored }, options, space, evidence.dependOn);
    if (chart === undefined) return undefined;
    if (stored === undefined) chart.vocabulary.add(JSON.stringify(settings.values ?? {}));
    evidence.vocabulary = chart.vocabulary;

    const actor = this.#actor();
    const answers = (evidence.answers = new Answers(
      ports,
      actor.isTheReleases ? actor.user : undefined,
      space,
    ));
    const certificate = await (caches?.certificate() ?? makeCertificate());
    const renderer = new Renderer(
      settings,
      { release: rendered, chartPath: chart.path, answers, certificate, space },
      observer,
    );
    const current = await renderer.storedAll(newest ?? rendered);
    return {
      release: {
        ...rendered,
        revision: newest?.revision ?? 0,
        helmMajor: newest?.helmMajor,
        applyMethod: newest?.applyMethod,
      },
      secret: newest?.secret,
      settings,
      failure: failureOf(release),
      correctsDrift: release.driftMode === 'enabled',
      stored: current,
      absent: await evidence.absentOf(current.objects),
      vocabulary: chart.vocabulary,
      chartChanged: chart.changed,
      since,
      renderer,
      render: (variation) => limitRenders(() => renderer.renderAll(variation)),
      answers,
      evidence,
      dryRun: new DryRun(ports, actor, space),
      observer,
      previous: async () => {
        const previous = await this.#storage.revision(rendered.revision - 1);
        const otherChart = previous?.chart.version !== rendered.chart.version;
        return previous && { objects: (await renderer.storedAll(previous)).objects, otherChart };
      },
    };
  }

  /** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
  #actor(): Actor {
    const { defaultServiceAccount, fluxServiceAccount } = this.options;
    const name = this.#settings.serviceAccountName ?? defaultServiceAccount;
    if (name !== undefined && !/^[a-z0-9][-a-z0-9.]{0,252}$/.test(name)) {
      throw new TraceFailure('InvalidInput', 'spec.serviceAccountName is not a valid name', 'lasting');
    }
    const account =
      name === undefined ? fluxServiceAccount : { namespace: this.#settings.origin.namespace, name };
    return {
      user: account && `system:serviceaccount:${account.namespace}:${account.name}`,
      isTheReleases: name !== undefined,
    };
  }
}
