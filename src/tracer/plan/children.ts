/** When an upgrade changes a HelmRelease of its own manifest, Flux upgrades that child too. Both belong in one plan. */
import { createHash } from 'node:crypto';
import { field, isRecord, parseJson } from '../../domain/json.js';
import { describeRef, describeRefs, HELM_RELEASE, refId, sameKind, type Ref } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Finding } from '../../domain/trace/finding.js';
import type { Forecast } from '../../domain/trace/plan.js';
import { ClusterOverrides } from '../load/overrides.js';
import { readByFlux, type Proposal } from '../load/proposal.js';
import type { Context, Request, TraceOptions } from '../request.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Assessment } from './assessment.js';
import { changesAggregated, upgradesOthers } from './unplanned.js';

const MAX_DEPTH = 3;
const MAX_CHILDREN = 20;

interface NestedOptions extends TraceOptions {
  /** Set for a child: how far below the first release it is, and how many children that one's plan may still have. */
  readonly nesting?: { readonly depth: number; readonly budget: { left: number } };
}

type ChildTrace = Pick<Finding, 'conclusion' | 'provisional'> &
  Pick<Assessment, 'action'> & { readonly cluster?: string };
type Tracer = (request: Request, options: NestedOptions) => Promise<ChildTrace>;

/** Adds what Flux would do to each child. One that cannot be planned holds the force. */
export async function withChildren(
  assessment: Assessment,
  context: Context,
  trace: Tracer,
): Promise<Assessment> {
  const { upgrade } = assessment;
  let { conclusion, provisional } = assessment;
  if (conclusion.state !== 'stale' || upgrade === undefined) return assessment;
  const options: NestedOptions = context.options;
  // An edit in a pull request is Flux's to apply, whoever reads its objects.
  const isForce = context.request.edit === undefined || options.nesting !== undefined;
  const others = [
    ...changesAggregated(upgrade),
    ...(isForce && !context.release.hasKubeConfig ? await upgradesOthers(upgrade, context.sources.hub) : []),
  ];
  if (others.length > 0) {
    conclusion = { ...conclusion, id: idOf(conclusion, others), harms: [...conclusion.harms, ...others] };
    provisional = true;
  }
  const added = newChildren(upgrade);
  if (added.length > 0) {
    const note = `Flux then installs ${describeRefs(added)}; the plan does not cover what that creates`;
    conclusion = { ...conclusion, notes: [...conclusion.notes, note] };
  }
  const children = editedChildren(upgrade);
  if (children.length === 0) return { ...assessment, conclusion, provisional };

  const { depth, budget } = options.nesting ?? { depth: 0, budget: { left: MAX_CHILDREN } };
  const nested = { ...options, ports: context.sources.hub, nesting: { depth: depth + 1, budget } };
  const overrides = writtenBy(upgrade);
  const plan = async (edit: Proposal): Promise<ChildTrace> => {
    if (context.release.hasKubeConfig) return unplanned('it is in a remote cluster');
    if (depth >= MAX_DEPTH || budget.left-- <= 0)
      return unplanned(`a plan covers at most ${MAX_CHILDREN} child releases, ${MAX_DEPTH} levels deep`);
    const live = await nested.ports.read((reader) => reader.get(edit.ref, 'full'));
    if (live.state === 'unknown') throw new TraceFailure(live.reason, live.message);
    return trace({ release: live.state === 'present' ? live.object : undefined, edit, overrides }, nested);
  };

  for (const edit of children) {
    const child = await plan(edit);
    const { ref } = edit;
    const found = child.conclusion;
    if (found.state === 'fresh' || child.action === 'none') continue;
    if (found.state === 'stale')
      conclusion = joined(conclusion, child.cluster ? withRemoteRestarts(found) : found, ref);
    else if (child.provisional || found.reason === 'Tracing')
      throw new TraceFailure(found.reason, `its child ${describeRef(ref)}: ${found.message}`);
    else {
      const detail = `Flux would then upgrade it, and that cannot be planned: ${found.message}`;
      conclusion = {
        ...conclusion,
        id: idOf(conclusion, ref),
        harms: [...conclusion.harms, { code: 'Unproven', object: ref, detail }],
      };
    }
    // What the child reads is not watched for the parent.
    provisional ||= found.state !== 'stale' || found.harms.length > 0;
  }
  return { ...assessment, conclusion, provisional };
}

/** An install only adds, so it is no reason to hold. Flux has seldom fetched the chart by now, so it is not planned. */
function newChildren({ effects }: Upgrade): Ref[] {
  return effects.flatMap(({ action, tracked: { ref } }) =>
    (action === 'Add' || action === 'Restore') && sameKind(ref, HELM_RELEASE) ? ref : [],
  );
}

/** The existing HelmReleases whose spec, values or source the upgrade writes. */
function editedChildren({ effects, trackedObjects, live }: Upgrade): Proposal[] {
  const written = new Set(
    effects.flatMap(({ action, paths, tracked: { stored, next } }) =>
      action === 'Change' && paths.every(([key]) => key === 'metadata') ? [] : ((next ?? stored)?.id ?? []),
    ),
  );
  return trackedObjects.flatMap(({ next }) => {
    const { now, after, refusal } = live.objects.get(next?.id ?? '') ?? {};
    // An account that may not write a HelmRelease must learn nothing of it from us.
    if (!next || !sameKind(next.ref, HELM_RELEASE) || now === undefined || refusal) return [];
    const spec = field(after ?? parseJson(next.applied), 'spec');
    const edit = { ref: next.ref, spec: isRecord(spec) ? spec : {} };
    return [next.ref, ...readByFlux(edit)].some((ref) => written.has(refId(ref))) ? edit : [];
  });
}

/** A child is upgraded after its parent, so it finds the parent's objects as they will be. */
function writtenBy({ effects }: Upgrade): ClusterOverrides | undefined {
  const overrides = effects.flatMap(({ tracked: { stored, next } }) => {
    const { ref, resource } = next ?? stored ?? {};
    if (!ref || !resource || sameKind(ref, HELM_RELEASE)) return [];
    return { ref, plural: resource.plural, manifest: next && parseJson(next.applied) };
  });
  return overrides.length > 0 ? new ClusterOverrides(overrides) : undefined;
}

function unplanned(message: string): ChildTrace {
  return { conclusion: { state: 'unknown', reason: 'LimitExceeded', message }, provisional: false };
}

/** A force is judged by its `restarts` in the parent's cluster. A gate may deny those elsewhere all the same. */
function withRemoteRestarts({ restarts, harms, notes, ...child }: Forecast): Forecast {
  return {
    ...{ ...child, restarts: [] },
    harms: [...harms, ...restarts.map((object) => ({ code: 'Restart', object }) as const)],
    notes:
      restarts.length === 0
        ? notes
        : [`that restarts ${describeRefs(restarts)} in a remote cluster`, ...notes],
  };
}

/** The child's changes are no reason to force the parent, so they count as side effects. */
function joined(parent: Forecast, child: Forecast, ref: Ref): Forecast {
  const writes = [...child.changes, ...child.sideEffects];
  const harms = child.harms.map(({ code, object }) => [code, object]);
  return {
    ...parent,
    // The child's own id would change with each random value that the parent passes down.
    id: idOf(parent, writes, child.hooks, harms),
    sideEffects: [...parent.sideEffects, ...writes],
    restarts: [...parent.restarts, ...child.restarts],
    hooks: [...parent.hooks, ...child.hooks],
    finished: [...(parent.finished ?? []), ...(child.finished ?? [])],
    harms: [...parent.harms, ...child.harms.map((harm) => ({ ...harm, object: harm.object ?? ref }))],
    notes: [
      ...parent.notes,
      `Flux then upgrades ${describeRef(ref)}; the side effects include that upgrade`,
      ...child.notes,
    ],
  };
}

function idOf({ id }: Forecast, ...more: readonly unknown[]): string {
  return createHash('sha256')
    .update(JSON.stringify([id, more]))
    .digest('hex')
    .slice(0, id.length);
}
