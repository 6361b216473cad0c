import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import { sameKind, type Kind, type Ref } from '../refs.js';
import { kubectl } from '../text.js';
import { formatTime, parseTime } from '../time.js';
import { hold, type Refusal } from './refusal.js';

export const PAUSE_ANNOTATION = 'rendergate.dev/pause';
export const NAMESPACE: Kind = { apiGroup: '', kind: 'Namespace' };

/** The pause on a target, or on a Namespace that freezes it. */
export function pauseOn(ref: Ref, object: KubeObject, now: number): Refusal | undefined {
  const value = stringAt(object.metadata.annotations, PAUSE_ANNOTATION)?.trim();
  if (!value || value.toLowerCase() === 'false') return undefined;
  const until = parseTime(value);
  if (until !== undefined && until <= now) return undefined;
  const where = sameKind(ref, NAMESPACE) ? ` on Namespace/${ref.name}` : '';
  // Whoever mistyped the value meant to pause.
  const how =
    until !== undefined
      ? ` until ${formatTime(until)}`
      : value.toLowerCase() === 'true'
        ? ''
        : ', whose value is neither "true" nor an RFC 3339 time';
  const command = kubectl('annotate', ref, `${PAUSE_ANNOTATION}-`);
  return { ...hold('Paused', `paused by ${PAUSE_ANNOTATION}${where}${how}`), until, command };
}
