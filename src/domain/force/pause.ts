import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import { sameKind, type Kind, type Ref } from '../refs.js';
import { kubectl } from '../text.js';
import { formatTime, parseTime } from '../time.js';
import { hold, type Refusal } from './refusal.js';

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
  return { on, scope, until, understood: until !== undefined || value.toLowerCase() === 'true' };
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
  return kubectl('annotate', on, `${PAUSE_ANNOTATION}-`);
}

export function pauseHold(pause: Pause): Refusal {
  return { ...hold('Paused', describePause(pause)), until: pause.until, command: resumeCommand(pause) };
}
