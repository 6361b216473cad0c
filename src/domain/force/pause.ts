import { targetNamespaceOf } from '../helm-release.js';
import { stringAt } from '../json.js';
import { refTo, type KubeObject } from '../objects.js';
import { HELM_RELEASE, isValidNamespace, sameKind, type Kind, type Ref } from '../refs.js';
import { isRemote } from '../remote-clusters.js';
import { signatureOn, type Signature } from '../signature.js';
import { kubectl, shellWord } from '../text.js';
import { formatTime, parseTime } from '../time.js';
import type { Claim } from './claim.js';
import { hold, wait, type Refusal } from './refusal.js';

export const PAUSE_ANNOTATION = 'rendergate.dev/pause';
export const NAMESPACE: Kind = { apiGroup: '', kind: 'Namespace' };

/** A pause annotation that is in effect. */
export interface Pause {
  /** The annotated object: a target or a Namespace. */
  readonly on: Ref;
  /** What it pauses. An annotation on the controller's own Namespace pauses everything. */
  readonly scope: 'target' | 'namespace' | 'everything';
  /** Unset if it lasts until someone removes it. */
  readonly until?: number;
  /** A value that is not understood pauses without an end, as whoever mistyped it meant to pause. */
  readonly understood: boolean;
  readonly signature?: Signature;
}

/** The Namespaces whose pause covers a target: its own, and the one of this cluster that it deploys to. */
export function namespacesOf(ref: Ref, target: KubeObject | undefined): string[] {
  const deploysTo = target && sameKind(ref, HELM_RELEASE) && !isRemote(target) && targetNamespaceOf(target);
  return [...new Set([ref.namespace, deploysTo])].flatMap((name) =>
    name && isValidNamespace(name) ? name : [],
  );
}

export function pauseValueOf(object: KubeObject | undefined): string | undefined {
  return stringAt(object?.metadata.annotations, PAUSE_ANNOTATION);
}

/** The pause on a target or a Namespace, unless it has expired. */
export function pauseOn(
  on: Ref,
  object: KubeObject,
  now: number,
  controllerNamespace?: string,
): Pause | undefined {
  const value = pauseValueOf(object)?.trim();
  if (!value || value.toLowerCase() === 'false') return undefined;
  const until = parseTime(value);
  if (until !== undefined && until <= now) return undefined;
  const namespaceScope = on.name === controllerNamespace ? 'everything' : 'namespace';
  const scope = sameKind(on, NAMESPACE) ? namespaceScope : 'target';
  const understood = until !== undefined || value.toLowerCase() === 'true';
  return { on, scope, until, understood, signature: signatureOn(object, PAUSE_ANNOTATION) };
}

/** It does not repeat the annotation's value, which is anyone's text. */
export function describePause({ on, scope, until, understood }: Pause): string {
  const where = scope === 'target' ? '' : ` on Namespace/${on.name}`;
  const end = until === undefined ? '' : ` until ${formatTime(until)}`;
  const flaw = understood
    ? ''
    : ' with no end, because its value is neither "true" nor an RFC 3339 time such as 2030-01-31T08:00:00Z';
  return `paused by ${PAUSE_ANNOTATION}${where}${end}${flaw}`;
}

export function resumeCommand({ on }: Pause): string {
  if (sameKind(on, NAMESPACE)) return `rendergate resume -n ${shellWord(on.name)}`;
  return sameKind(on, HELM_RELEASE)
    ? `rendergate resume ${shellWord(`${on.namespace ?? 'default'}/${on.name}`)}`
    : kubectl('annotate', on, `${PAUSE_ANNOTATION}-`);
}

/** The hold of a pause that applies to a target, or the wait while one cannot be ruled out. */
export function pauseOf(
  ref: Ref,
  target: KubeObject,
  claims: readonly Claim[],
  now: number,
): Refusal | undefined {
  const reads = claims.flatMap(({ pausedNamespaces = [] }) => [pausedNamespaces]);
  const namespaces = reads.flatMap((read) => ('state' in read ? [] : read));
  const pause =
    pauseOn(ref, target, now) ??
    namespaces.map((each) => pauseOn(refTo(NAMESPACE, each), each, now)).find((each) => each);
  if (pause) return { ...hold('Paused', describePause(pause), resumeCommand(pause)), until: pause.until };
  const fault = reads.find((read) => 'state' in read);
  return fault && wait(fault.reason, `cannot tell whether a Namespace is paused: ${fault.message}`);
}
