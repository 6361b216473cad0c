import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef, refId, sameKind } from '../../domain/refs.js';
import { failureOf } from '../../domain/trace/basis.js';
import { readPresence, terminatingNamespaces } from '../load/read-log.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { helmIn } from '../../flux/helm-version.js';
import { readStoredRelease, storageOf } from '../../flux/stored-release.js';
import { DryRun, type Actor } from '../dry-run/dry-run.js';
import type { Context } from '../request.js';
import { chartCrdsOf, CRD_RESOURCE } from './crds.js';
import type { Setup, Subject } from './subject.js';
import { Answers } from '../render/answers.js';
import { Renderer } from '../render/renderer.js';
import { lastingHooks } from './settings.js';
import { readQuery } from '../../domain/trace/freshness.js';

const NEEDS_DNS =
  'the chart calls getHostByName and helm-controller has AllowDNSLookups, but rendergate makes no DNS lookups for a chart';

/** Reads what the cluster has of the release, and prepares the renderer and the dry run. */
export async function openSubject(setup: Setup, context: Context): Promise<Subject> {
  const { request, options, release, cluster, log, space } = context;
  const { action, chart, rendered, newest, comingNamespaces } = setup;
  const settings = { ...setup.settings, controller: context.settings.controller };
  const { observer } = options;
  const actor = actorOf(settings, context);
  const answers = new Answers(cluster, actor.isFluxIdentity ? actor.user : undefined, space);
  const setting = { release: rendered, chart, answers, space };
  const running = helmIn(settings.controller);
  const renderer = new Renderer(settings, setting, observer, { stored: newest?.helmVersion, running });
  const stored = await renderer.stored(newest ?? rendered);
  const crds = await chartCrdsOf(setup, space);
  const dryRun = new DryRun(cluster, actor, space);
  const hooks = lastingHooks({ action, settings, stored, release: newest ?? rendered });
  const objects = await readPresence(
    await dryRun.readable([...stored.objects, ...hooks].filter(({ served }) => served)),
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
    apis: request.apis,
    baseline: request.baseline,
    render: async (variation) => {
      if (
        settings.controller.featureGates.includes('AllowDNSLookups') &&
        chart.vocabulary.names('getHostByName')
      )
        throw new TraceFailure('RenderFailed', NEEDS_DNS, 'lasting');
      return renderer.render(variation);
    },
    parse: (other) => renderer.stored(other),
    hasHelm3: (running ?? newest?.helmVersion) === '3',
    read: async (query, detail) => {
      const found = await cluster.read((reader) => readQuery(reader, query, detail));
      if (found.state === 'unknown') throw new TraceFailure(found.reason, found.message);
      return found.state === 'present' ? found.items : undefined;
    },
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

/** Flux would refuse a source in another namespace, or a Helm storage that the release's account may not read. */
export async function checkAccess(context: Context): Promise<void> {
  const { release, settings, cluster, space } = context;
  if (settings.hasForeignSource && settings.controller.noCrossNamespaceRefs) {
    const message = 'the source is in another namespace, and helm-controller has --no-cross-namespace-refs';
    throw new TraceFailure('ChartUnavailable', message);
  }
  if (release.newest === undefined || settings.storageNamespace === settings.origin.namespace) return;
  const ref = storageOf(release.newest, settings);
  const dryRun = new DryRun(cluster, actorOf(settings, context), space);
  const resource = { apiVersion: 'v1', plural: 'secrets', namespaced: true };
  if ((await dryRun.readable([{ ref, resource }])).length === 0)
    throw new TraceFailure('Forbidden', `the release's service account may not read ${describeRef(ref)}`);
}

/** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
function actorOf(
  { serviceAccountName, origin, controller }: HelmSettings,
  { release, options }: Context,
): Actor {
  const name = serviceAccountName ?? controller.defaultServiceAccount;
  if (name !== undefined && !/^[a-z0-9][-a-z0-9.]{0,252}$/.test(name)) {
    const where = serviceAccountName
      ? 'spec.serviceAccountName'
      : "helm-controller's --default-service-account";
    throw new TraceFailure('InvalidInput', `${where} is not a valid name`, 'lasting');
  }
  // In a remote cluster, Flux is the kubeconfig's user.
  if (name === undefined && release.hasKubeConfig) return { isFluxIdentity: true, inRemote: true };
  if (name === undefined && controller.refusal !== undefined) {
    const remedy = `${controller.refusal}, or set --default-service-account (to "-" if helm-controller has none)`;
    throw new TraceFailure(
      'Forbidden',
      `cannot tell which service account Flux uses for the release: ${remedy}`,
    );
  }
  const account = name === undefined ? controller.serviceAccount : { namespace: origin.namespace, name };
  return {
    user: account && `system:serviceaccount:${account.namespace}:${account.name}`,
    isFluxIdentity: name !== undefined,
    mayActAsSelf: name === undefined && options.fluxServiceAccount === undefined,
    inRemote: release.hasKubeConfig,
  };
}
