import { firstFew } from '../domain/first-few.js';
import { PAUSE_ANNOTATION } from '../domain/force/pause.js';
import { describeRef, kindId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import type { Query } from '../domain/trace/query.js';
import type { Flaw, HoldReport, LastForce, PauseReport, Report, TargetStatus } from './model.js';
import { otherHolds } from './plan-summary.js';

export type Fact = readonly [label: string, lines: readonly string[]];

const MAX_OBJECTS_SHOWN = 20;

/** What there is to say of a target, as a label and its lines. The terminal and the page show the same. */
export function factsOf(status: TargetStatus, now: number): Fact[] {
  const { state, reason, message, missing, unserved, lastForce, nextAttempt } = status;
  const { planId, plan, notReady, approval } = status;
  const facts: Fact[] = [
    ['cluster', status.cluster === undefined ? [] : [status.cluster]],
    ['missing', flawLines(missing.filter(({ stale }) => !stale))],
    ['stale', flawLines(missing.filter(({ stale }) => stale))],
    ['because', plan?.causes ?? []],
    ['why', state === 'satisfied' ? [] : [`${reason}: ${message}`]],
    ['to fix', status.haltedBy === undefined ? [] : [haltAdvice(status.haltedBy)]],
    ['paused', status.pauses?.map(describePause) ?? []],
    ['also held', otherHolds(status, plan?.holds).map(describeHold)],
    ['not ready', notReady ? [notReady] : []],
    ['restarts', plan?.restarts ?? []],
    ['hooks', plan?.hooks ?? []],
    ['notes', plan?.notes ?? []],
    ['plan', planId && plan ? [`${planId} (dry run ${plan.dryRun})`] : []],
    ['approval', approval ? [approval] : []],
    ['annotations', annotationErrors(status)],
    ['mismatch', status.mismatch ? [describeMismatch(status.mismatch)] : []],
    ['not served', unserved.map(kindId)],
    ['last force', lastForce ? [describeForce(lastForce, now)] : []],
    ['next attempt', nextAttempt ? [when(nextAttempt, now)] : []],
    ...commandsOf(status).map(([purpose, command]): Fact => [purpose, [command]]),
  ];
  return facts
    .filter(([, lines]) => lines.length > 0)
    .map(([label, lines]) => [label, lines.map((line) => oneLine(line))]);
}

export const PURPOSES = ['command', 'approve', 'force'] as const;

/** Each command once, under what it does. A plain `command` is a step that has to come before any force. */
export function commandsOf({ command, force, approve }: Report): [(typeof PURPOSES)[number], string][] {
  const commands = {
    command: command === force || command === approve ? undefined : command,
    approve,
    force,
  };
  return PURPOSES.flatMap((purpose) => (commands[purpose] ? [[purpose, commands[purpose]]] : []));
}

export function annotationErrors({ allowanceError, waveError }: TargetStatus): string[] {
  return [allowanceError, waveError].filter((error) => error !== undefined);
}

export function haltAdvice(input: string): string {
  return `correct ${input}, and the rollout goes on by itself. An approval would deploy the input that broke the others.`;
}

export function describePause({ on, scope, until, invalid }: PauseReport): string {
  const end = until === undefined ? 'with no end' : `until ${until.replace(/\.\d+Z$/, 'Z')}`;
  const why = invalid
    ? ', because the value is neither "true" nor an RFC 3339 time such as 2030-01-31T08:00:00Z'
    : '';
  return `by ${PAUSE_ANNOTATION} on ${on}${scope === 'everything' ? ' (all releases)' : ''}, ${end}${why}`;
}

export function describeMismatch(mismatch: NonNullable<TargetStatus['mismatch']>): string {
  const { revision, planId, objects, wouldBeHeld } = mismatch;
  const gravity = wouldBeHeld ? ', in a way that would have been held' : '';
  return `revision ${revision} differs from plan ${planId}${gravity}: ${objects.join(', ')}`;
}

export function describeFound({ name }: Query, count: number): string {
  return name === undefined ? `${count} found` : count > 0 ? 'found' : 'not found';
}

export function describeHold({ code, message }: HoldReport): string {
  return `${code}: ${message}`;
}

function flawLines(flaws: readonly Flaw[]): string[] {
  return firstFew(
    flaws,
    MAX_OBJECTS_SHOWN,
    (flaw) =>
      describeRef(flaw) + (flaw.cluster ? ' in the hub' : '') + (flaw.detail ? ` (${flaw.detail})` : ''),
  );
}

function describeForce({ time, outcome, approved, because }: LastForce, now: number): string {
  const parts = [
    when(time, now),
    outcome ?? 'running',
    approved && 'approved',
    because && `because ${because}`,
  ];
  return parts.filter(Boolean).join(', ');
}

export function when(time: string, now: number): string {
  const seconds = Math.round((Date.parse(time) - now) / 1000);
  const size = Math.abs(seconds);
  const span =
    size < 120
      ? `${size}s`
      : size < 7200
        ? `${Math.round(size / 60)}m`
        : size < 172_800
          ? `${Math.round(size / 3600)}h`
          : `${Math.round(size / 86_400)}d`;
  return `${time.replace(/\.\d+Z$/, 'Z')} (${seconds > 0 ? `in ${span}` : `${span} ago`})`;
}
