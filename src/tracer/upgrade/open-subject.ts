import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef, kindOf, refId, sameKind } from '../../domain/refs.js';
import { failureOf } from '../../domain/trace/basis.js';
import { readPresence, terminatingNamespaces } from '../load/read-log.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { runningHelmVersion, type HelmVersion } from '../../flux/helm-version.js';
import { readStoredRelease, storageOf } from '../../flux/stored-release.js';
import { DryRun, type Actor } from '../dry-run/dry-run.js';
import type { Context, Tracer } from '../request.js';
import { chartCrdsOf, CRD_RESOURCE } from './crds.js';
import type { Setup, Subject } from './subject.js';
import { Answers } from '../render/answers.js';
import { makeCertificate } from '../render/proxy.js';
import { Renderer } from '../render/renderer.js';

/** Reads what the cluster has of the release, and prepares the renderer and the dry run. */
export async function openSubject(
  setup: Setup,
  { request, options, release, cluster, log, space }: Context,
): Promise<Subject> {
  const { action, settings, chart, rendered, newest, comingNamespaces } = setup;
  const { observer, caches } = options;
  const actor = actorOf(release, settings, options);
  const answers = new Answers(cluster, actor.isFluxIdentity ? actor.user : undefined, space);
  const certificate = await (caches?.certificate() ?? makeCertificate());
  const setting = { release: rendered, chartPath: chart.path, answers, certificate, space };
  const running = (): Promise<HelmVersion | undefined> =>
    options.ports.read((hub) => runningHelmVersion(hub, options.fluxServiceAccount?.namespace));
  const renderer = new Renderer(settings, setting, observer, { stored: newest?.helmVersion, running });
  const stored = await renderer.stored(newest ?? rendered);
  const crds = await chartCrdsOf(setup, space);
  const dryRun = new DryRun(cluster, actor, space);
  const objects = await readPresence(
    await dryRun.readable(stored.objects.filter(({ served }) => served)),
    await dryRun.readable(crds.map(({ ref }) => ({ ref, resource: CRD_RESOURCE }))),
    cluster,
  );
  const absent = objects.flatMap(({ ref, state }) => (state === 'absent' ? refId(ref) : []));
  const restored = crds.filter(({ ref }) => settings.upgrade.crds !== 'Skip' && absent.includes(refId(ref)));
  const goneWithCrd = stored.objects.filter(({ ref }) =>
    restored.some(({ defines }) => sameKind(defines, ref)),
  );
  const { revision = 0, applyMethod, deployedAt, bytes } = newest ?? {};
  return {
    ...{ action, settings, comingNamespaces, stored, objects, crds, dryRun, answers, log, observer },
    release: { ...rendered, revision, applyMethod, deployedAt, bytes },
    failure: failureOf(release),
    correctsDrift: release.driftMode === 'enabled',
    absent: new Set([...absent, ...goneWithCrd.map(({ id }) => id)]),
    vocabulary: chart.vocabulary,
    chartChanged: chart.changed,
    subchartsUnchecked: chart.subchartsUnchecked,
    baseline: request.baseline,
    render: (variation) => renderer.render(variation),
    parse: (other) => renderer.stored(other),
    hasHelm3: async () => ((await running()) ?? newest?.helmVersion) === '3',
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

/** Flux reads Helm's storage as the release's account, so a status that names a Secret beyond its reach is not Flux's. */
export async function checkStorageAccess({
  release,
  settings,
  options,
  cluster,
  space,
}: Context): Promise<void> {
  if (release.newest === undefined || settings.storageNamespace === settings.origin.namespace) return;
  const ref = storageOf(release.newest, settings);
  const dryRun = new DryRun(cluster, actorOf(release, settings, options), space);
  const resource = { apiVersion: 'v1', plural: 'secrets', namespaced: true };
  if ((await dryRun.readable([{ ref, resource }])).length === 0)
    throw new TraceFailure('Forbidden', `the release's service account may not read ${describeRef(ref)}`);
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
