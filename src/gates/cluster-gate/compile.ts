import type { TracePolicy } from '../../domain/trace/policy.js';
import type { KubeObject } from '../../domain/objects.js';
import { targetDetail } from '../../domain/read-rules.js';
import { unknown, type Reader } from '../../domain/reads.js';
import type { Cause } from '../../domain/reasons.js';
import {
  describeRef,
  HELM_RELEASE,
  kindId,
  kindOf,
  sameKind,
  type Kind,
  type Ref,
} from '../../domain/refs.js';
import { matchesLabels } from '../../domain/selectors.js';
import { parseDuration } from '../../domain/time.js';
import type { Gate, Verdict, Waiting } from '../../domain/verdicts.js';
import {
  isRemote,
  NO_SECRET_REF,
  readerOf,
  remoteName,
  remoteOf,
  REMOTES_OFF,
} from '../../domain/remote-clusters.js';
import { isWatched, selectingIn, type WatchedNamespaces } from '../../domain/watched-namespaces.js';
import { combine } from './combine.js';
import { Overtime } from './overtime.js';
import { Evaluation, visible } from './evaluation.js';
import { compileSpec } from './compiled-spec.js';
import { describePath, parseSpec, SpecError, tracePolicyOf, type SpecPath, type Spec } from './spec.js';
import { compileWindows } from './windows.js';

const DEFAULT_MIN_READY_MS = 30_000;

export type TraceCheck = (target: KubeObject, policy: TracePolicy, reader: Reader) => Verdict;

export interface CompileOptions {
  canForce(kind: Kind): boolean;
  /** Absent while tracing is off. */
  readonly trace?: TraceCheck;
  readonly watched?: WatchedNamespaces;
  readonly remoteClusters?: boolean;
}

/** Makes a gate of a ClusterGate's spec, or says which field is wrong. `path` starts inside the spec. */
export function compileGate(
  name: string,
  spec: unknown,
  options: CompileOptions,
): { gate: Gate } | { problem: Cause; path: SpecPath } {
  try {
    return { gate: gateOf(name, parseSpec(spec), options) };
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    const { path, message } = error;
    return { problem: { reason: 'InvalidGate', message: `${describePath(path)}: ${message}` }, path };
  }
}

function gateOf(name: string, spec: Spec, options: CompileOptions): Gate {
  const compiled = compileSpec(spec);
  const { name: targetName, ...selection } = compiled.target;
  const kind = kindOf(selection);
  if (spec.mode === 'Force' && !options.canForce(kind)) {
    throw new SpecError(['mode'], `must be Observe, as there is no way to force a ${kindId(kind)}`);
  }
  const named =
    targetName === undefined ? undefined : { ...kind, namespace: selection.namespace, name: targetName };
  const detail = targetDetail(kind);
  const overtime = new Overtime();
  const tracePolicy = spec.trace && tracePolicyOf(spec.trace);

  const { watched, remoteClusters } = options;
  const followsKubeconfig = remoteClusters === true && sameKind(kind, HELM_RELEASE);

  function judgeInItsCluster(target: KubeObject, reader: Reader): Verdict {
    if (!followsKubeconfig || !isRemote(target)) return judge(target, reader);
    const remote = remoteOf(target);
    if (remote === undefined) return NO_SECRET_REF;
    return { ...judge(target, reader, readerOf(remote, reader)), cluster: remoteName(remote) };
  }

  function judge(target: KubeObject, reader: Reader, remote?: Reader): Verdict {
    // The author counts on the trace to hold a harmful force, so `expect` must not force without it.
    if (spec.trace && !options.trace)
      return unknown('TracingDisabled', 'tracing is off: `run` and `check` each need --trace');
    const evaluation = new Evaluation(
      compiled,
      target,
      { hub: selectingIn(watched, reader), remote },
      overtime,
    );
    const stopped = evaluation.readInputs();
    if (stopped) return stopped;
    const traced =
      tracePolicy &&
      (isRemote(target) && !remote ? REMOTES_OFF : options.trace?.(target, tracePolicy, reader));
    return traced ? combine(evaluation.readExpected(), traced) : evaluation.readExpected();
  }

  return {
    name,
    mode: spec.mode,
    watchByName: false,
    traces: spec.trace !== undefined,
    soakMs: tracePolicy?.soakMs,
    minReadyMs: spec.trace && (parseDuration(spec.trace.minReady ?? '') ?? DEFAULT_MIN_READY_MS),
    nextWindow: spec.windows?.length ? compileWindows(spec.windows) : undefined,
    candidates(reader) {
      if (!isWatched(watched, selection.namespace)) return { state: 'present', items: [] };
      return named ? { state: 'present', items: [named] } : selectingIn(watched, reader).members(selection);
    },
    check(candidate, reader) {
      const read = reader.get(candidate, detail);
      if (read.state === 'unknown') return read;
      if (read.state !== 'present') return named && targetMissing(named, read.state);
      if (selection.selector && !matchesLabels(selection.selector, read.object.metadata.labels))
        return undefined;
      const self = visible(kind, read.object);
      const matches = compiled.targetWhere?.test({ self, target: self }, overtime);
      if (matches?.state === 'unknown') return matches;
      return matches?.value === false ? undefined : judgeInItsCluster(read.object, reader);
    },
  };
}

function targetMissing(target: Ref, state: 'absent' | 'unserved'): Waiting {
  const message = state === 'absent' ? `${describeRef(target)} is absent` : `${kindId(target)} is not served`;
  const unserved = state === 'absent' ? [] : [kindOf(target)];
  return { state: 'waiting', reason: 'TargetMissing', message, missing: [], unserved };
}
