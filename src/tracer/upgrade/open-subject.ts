import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { kindOf, refId } from '../../domain/refs.js';
import { failureOf } from '../../domain/trace/basis.js';
import { readPresence, terminatingNamespaces } from '../load/read-log.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { runningHelmVersion } from '../../flux/helm-version.js';
import { readStoredRelease } from '../../flux/stored-release.js';
import { DryRun, type Actor } from '../dry-run/dry-run.js';
import type { Context, Tracer } from '../request.js';
import type { Setup, Subject } from './subject.js';
import { Answers } from '../render/answers.js';
import { makeCertificate } from '../render/proxy.js';
import { Renderer } from '../render/renderer.js';

/** Reads what the cluster has of the release, and readies the renderer and the dry run. */
export async function openSubject(
  { action, settings, chart, rendered, newest, comingNamespaces }: Setup,
  { request, options, release, cluster, log, space }: Context,
): Promise<Subject> {
  const { observer, caches } = options;
  const actor = actorOf(release, settings, options);
  const answers = new Answers(cluster, actor.isFluxIdentity ? actor.user : undefined, space);
  const certificate = await (caches?.certificate() ?? makeCertificate());
  const setting = { release: rendered, chartPath: chart.path, answers, certificate, space };
  const renderer = new Renderer(settings, setting, observer, {
    stored: newest?.helmVersion,
    running: () =>
      options.ports.read((hub) => runningHelmVersion(hub, options.fluxServiceAccount?.namespace)),
  });
  const stored = await renderer.stored(newest ?? rendered);
  const objects = await readPresence(
    stored.objects.filter(({ served }) => served).map(({ ref }) => ref),
    cluster,
  );
  const { revision = 0, applyMethod, deployedAt, bytes } = newest ?? {};
  return {
    ...{ action, settings, comingNamespaces, stored, objects, answers, log, observer },
    release: { ...rendered, revision, applyMethod, deployedAt, bytes },
    failure: failureOf(release),
    correctsDrift: release.driftMode === 'enabled',
    absent: new Set(objects.flatMap(({ ref, state }) => (state === 'absent' ? refId(ref) : []))),
    vocabulary: chart.vocabulary,
    chartChanged: chart.changed,
    subchartsUnchecked: chart.subchartsUnchecked,
    comingGroups: ['Create', 'CreateReplace'].includes(settings.upgrade.crds ?? '') ? chart.crdGroups : [],
    baseline: request.baseline,
    dryRun: new DryRun(cluster, actor, space),
    render: (variation) => renderer.render(variation),
    parse: (other) => renderer.stored(other),
    isServed: (kind) =>
      cluster.read(
        (reader) =>
          reader.get({ ...kindOf(kind), namespace: rendered.namespace, name: rendered.name }, 'metadata')
            .state !== 'unserved',
      ),
    terminating: (namespaces) => terminatingNamespaces(namespaces, cluster, log),
    previous: async () => {
      const wanted = { name: rendered.name, namespace: rendered.namespace, version: rendered.revision - 1 };
      const previous =
        wanted.version > 0 ? await readStoredRelease(wanted, settings, cluster, space.limits) : undefined;
      const otherChart = previous?.chart.version !== rendered.chart.version;
      return previous && { objects: (await renderer.stored(previous)).objects, otherChart };
    },
  };
}

/** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
function actorOf(
  { hasKubeConfig }: Release,
  settings: HelmSettings,
  { defaultServiceAccount, fluxServiceAccount }: Tracer,
): Actor {
  const name = settings.serviceAccountName ?? defaultServiceAccount;
  if (name !== undefined && !/^[a-z0-9][-a-z0-9.]{0,252}$/.test(name)) {
    throw new TraceFailure('InvalidInput', 'spec.serviceAccountName is not a valid name', 'lasting');
  }
  // In a remote cluster, Flux is the kubeconfig's user.
  if (name === undefined && hasKubeConfig) return { isFluxIdentity: true, inRemote: true };
  const account = name === undefined ? fluxServiceAccount : { namespace: settings.origin.namespace, name };
  return {
    user: account && `system:serviceaccount:${account.namespace}:${account.name}`,
    isFluxIdentity: name !== undefined,
    inRemote: hasKubeConfig,
  };
}
