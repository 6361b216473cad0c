import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { failureOf } from '../../domain/trace/basis.js';
import type { Evidence } from '../load/read-log.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { fetchChart, type ChartOptions } from '../load/deployed-chart.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { Inputs } from '../inputs/inputs.js';
import { DryRun, type Actor } from '../dry-run/dry-run.js';
import type { Subject } from './subject.js';
import type { Observer } from '../ports.js';
import { Answers } from '../render/answers.js';
import { makeCertificate } from '../render/proxy.js';
import { Renderer } from '../render/renderer.js';
import type { Storage } from '../../flux/release-state.js';
import type { Workspace } from '../workspace.js';

export interface TracerOptions extends ChartOptions {
  readonly observer: Observer;
  /** As helm-controller's flag of that name. */
  readonly defaultServiceAccount?: string;
  /** helm-controller's own. */
  readonly fluxServiceAccount?: { readonly namespace: string; readonly name: string };
  /** As in `Subject`. */
  readonly since?: Inputs;
}

/** What every step of one trace shares. */
export interface Context {
  readonly release: Release;
  readonly settings: HelmSettings;
  readonly storage: Storage;
  readonly options: TracerOptions;
  readonly evidence: Evidence;
  readonly space: Workspace;
}

export interface Versions {
  /** The chart's version and the values to render. */
  readonly rendered: Renderable;
  /** The same, if Helm has stored it. */
  readonly stored?: StoredRelease;
  /** The revision that the upgrade starts from. */
  readonly newest?: StoredRelease;
}

/** Fetches the chart, and reads what the cluster has. Resolves to undefined if the source has moved on to another chart. */
export async function gather(
  context: Context,
  { rendered, stored, newest }: Versions,
): Promise<Subject | undefined> {
  const { release, settings, storage, options, evidence, space } = context;
  const { ports } = evidence;
  const { observer, caches, since } = options;
  observer.step?.('fetching the chart');
  const chart = await fetchChart({ release, settings, stored }, options, space, evidence.dependOnHub);
  if (chart === undefined) return undefined;
  if (stored === undefined) chart.vocabulary.add(toJson(rendered.values));
  evidence.vocabulary = chart.vocabulary;

  const actor = actorOf(release, settings, options);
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
  const current = await renderer.stored(newest ?? rendered);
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
    subchartsUnchecked: chart.subchartsUnchecked,
    comingGroups: ['Create', 'CreateReplace'].includes(settings.upgrade.crds ?? '') ? chart.crdGroups : [],
    since,
    renderer,
    render: (variation) => renderer.render(variation),
    answers,
    evidence,
    dryRun: new DryRun(ports, actor, space),
    observer,
    previous: async () => {
      const previous = await storage.revision(rendered.revision - 1);
      const otherChart = previous?.chart.version !== rendered.chart.version;
      return previous && { objects: (await renderer.stored(previous)).objects, otherChart };
    },
  };
}

/** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
function actorOf(
  { hasKubeConfig }: Release,
  settings: HelmSettings,
  { defaultServiceAccount, fluxServiceAccount }: TracerOptions,
): Actor {
  const name = settings.serviceAccountName ?? defaultServiceAccount;
  if (name !== undefined && !/^[a-z0-9][-a-z0-9.]{0,252}$/.test(name)) {
    throw new TraceFailure('InvalidInput', 'spec.serviceAccountName is not a valid name', 'lasting');
  }
  // In a remote cluster, Flux is the kubeconfig's user.
  if (name === undefined && hasKubeConfig) return { isTheReleases: true, inRemote: true };
  const account = name === undefined ? fluxServiceAccount : { namespace: settings.origin.namespace, name };
  return {
    user: account && `system:serviceaccount:${account.namespace}:${account.name}`,
    isTheReleases: name !== undefined,
    inRemote: hasKubeConfig,
  };
}
