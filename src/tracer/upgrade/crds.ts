/** What Flux does with the chart's `crds/`, before Helm begins. */
import { inflateSync } from 'node:zlib';
import { isAtLeast } from '../../domain/helm-controller.js';
import { isRecord, parseJson } from '../../domain/json.js';
import { valueAt, type Path } from '../../domain/paths.js';
import { CRD, refId, type Kind, type Ref } from '../../domain/refs.js';
import { mergeValues } from '../../flux/values.js';
import { changedPaths } from '../compare/fields.js';
import type { TrackedObject } from '../compare/pairing.js';
import type { Live, LiveObject } from '../dry-run/dry-run.js';
import { foreignFields } from '../dry-run/managed-fields.js';
import { enabledCrdFiles } from '../load/crds.js';
import { crdsIn, type PackedCrd } from '../render/crds.js';
import { bodyOf, originLabels, type ManifestObject } from '../render/manifest.js';
import type { Workspace } from '../workspace.js';
import type { Effect } from './effects.js';
import { applyMethodOf } from './settings.js';
import type { Setup, Subject } from './subject.js';

export interface ChartCrd {
  readonly ref: Ref;
  readonly defines: Kind;
  /** Flux has installed it for the deployed revision, so it is a loss if it is absent. */
  readonly wasInstalled: boolean;
  /** The CRD as Flux would apply it. */
  readonly unpack: () => ManifestObject;
}

export const CRD_RESOURCE = {
  apiVersion: `${CRD.apiGroup}/v1`,
  plural: 'customresourcedefinitions',
  namespaced: false,
};

/** The CRDs of `crds/` that the release has installed, or that the upgrade would apply. */
export async function chartCrdsOf(
  { chart, rendered, newest, settings }: Setup,
  space: Workspace,
): Promise<ChartCrd[]> {
  const { installSkipsCrds, upgrade, origin } = settings;
  if (installSkipsCrds && upgrade.crds === 'Skip') return [];
  const isDeployedChart = newest?.chart.version === rendered.chart.version;
  const installed = isDeployedChart && !installSkipsCrds ? enabledCrdFiles(chart.crds, newest.values) : [];
  // Of two with one name, the later is applied last.
  const crds = new Map<string, PackedCrd & { readonly wasInstalled: boolean }>();
  for (const file of enabledCrdFiles(chart.crds, rendered.values))
    for (const crd of await crdsIn(file, space))
      crds.set(crd.name, { ...crd, wasInstalled: installed.includes(file) });
  return [...crds.values()].map(({ name, defines, packed, wasInstalled }) => {
    const ref = { ...CRD, name };
    const unpack = (): ManifestObject => {
      const crd = parseJson(inflateSync(packed).toString());
      const labelled = mergeValues(isRecord(crd) ? crd : {}, { metadata: { labels: originLabels(origin) } });
      const json = JSON.stringify(labelled);
      return { ref, id: refId(ref), json, applied: json, kept: false, served: true, resource: CRD_RESOURCE };
    };
    return { ref, defines, wasInstalled, unpack };
  });
}

export function lostCrdsOf({ crds, absent }: Subject): ChartCrd[] {
  return crds.filter(({ ref, wasInstalled }) => wasInstalled && absent.has(refId(ref)));
}

/** The CRDs that Flux would write. Before helm-controller 1.6.5, `Create` overwrites one under server-side apply. */
export function appliedCrdsOf(subject: Subject): TrackedObject[] {
  const { crds: policy } = subject.settings.upgrade;
  const sparesExisting =
    policy !== 'CreateReplace' &&
    (applyMethodOf(subject) !== 'server-side' || isAtLeast(subject.settings.controller, 6, 5));
  const exists = (ref: Ref): boolean =>
    subject.objects.some((each) => each.state === 'present' && refId(each.ref) === refId(ref));
  return (policy === 'Skip' ? [] : subject.crds)
    .filter(({ ref }) => !(sparesExisting && exists(ref)))
    .map(({ ref, wasInstalled, unpack }) => {
      const next = unpack();
      return { ref, stored: wasInstalled ? next : undefined, next };
    });
}

export function effectsOnCrd(tracked: TrackedObject, live: Live, subject: Subject): Effect[] {
  const { settings, action } = subject;
  const { stored, next } = tracked;
  const found = live.objects.get(next?.id ?? '');
  if (next === undefined || found === undefined) return [];
  if (found.now === undefined) {
    const due = stored !== undefined || action === 'install' || !settings.installSkipsCrds;
    return [{ action: stored ? 'Restore' : 'Add', due, paths: [], tracked }];
  }
  const paths = [...overwrittenPaths(found, next), ...droppedPaths(found, next, subject)];
  if (paths.length === 0) return [];
  // A diff shows what is overwritten, which is the live CRD.
  const json = JSON.stringify(found.now);
  return [{ action: 'Change', due: false, paths, tracked: { ...tracked, stored: { ...next, json } } }];
}

/** Without server-side apply, Flux replaces a CRD whole. That drops what others have added, which the dry run keeps. */
export function droppedPaths({ now }: LiveObject, next: ManifestObject, subject: Subject): Path[] {
  const added = /^(metadata\.(labels|annotations)\.(?!kubectl\.kubernetes\.io)|spec\.conversion\.webhook)/;
  const fields = applyMethodOf(subject) === 'server-side' ? [] : foreignFields([now, bodyOf(next)]);
  return fields.flatMap(({ path, values: [, wanted] }) =>
    wanted === undefined && added.test(path.join('.')) ? [path] : [],
  );
}

/** Without a dry run, the chart's `versions` are compared: an apply replaces that list whole. */
function overwrittenPaths({ now, after }: LiveObject, next: ManifestObject): Path[] {
  const parts =
    after === undefined
      ? [['spec', 'versions']]
      : [['spec'], ['metadata', 'labels'], ['metadata', 'annotations']];
  const at = (crd: unknown, path: Path): unknown =>
    parseJson(JSON.stringify(valueAt(crd, path) ?? {}, withoutEmpty));
  return parts.flatMap((path) =>
    changedPaths(at(now, path) ?? {}, at(after ?? bodyOf(next), path) ?? {}, path),
  );
}

/** The API server drops these from a CRD. */
function withoutEmpty(key: string, value: unknown): unknown {
  const isEmpty = Array.isArray(value) ? value.length === 0 : !value;
  return isEmpty && key !== 'default' ? undefined : value;
}
