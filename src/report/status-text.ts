/** One status as text, for `trace`, `status`, `check`, `approve` and the page. */
import { firstFew } from '../domain/first-few.js';
import { PAUSE_ANNOTATION } from '../domain/force/pause.js';
import { rowFor } from '../domain/reasons.js';
import { describeRef, kindId, refId } from '../domain/refs.js';
import type { Signature } from '../domain/signature.js';
import { oneLine } from '../domain/text.js';
import type { Change, HookRun } from '../domain/trace/plan.js';
import { describeQuery } from '../domain/trace/query.js';
import type { HoldReport, PastForce, PauseReport, Status } from './model.js';
import type { Colour, Screen } from './screen.js';
import { isInSync, isStale } from './standing.js';

export type Line = string | false | undefined;

const WHO_HOLDS = {
  flux: 'Flux would go ahead: rendergate holds only its own forces.',
  rendergate: 'Flux would not upgrade the release, and rendergate would hold the force.',
};
const MISSING_SHOWN = 20;

export function textOf(status: Status, screen: Screen, now = Date.now()): string {
  const { reason, holds, preview, planId, cause, message, nextAttempt } = status;
  const own = holds.find(({ code }) => code === reason);
  const holdsTitle = isInSync(status)
    ? 'A force would be held'
    : actorOf(status) === 'Flux'
      ? 'Further risks'
      : status.approved
        ? 'Approved in spite of'
        : 'Also held';
  const verdict = [
    verdictLine(status),
    preview?.by && holds.length > 0 && WHO_HOLDS[preview.by],
    status.traced === false && 'No gate traces this release, so rendergate does not force it.',
    labelled('Gate', status.gate),
    labelled('Cause', !message.includes(cause ?? '') && cause),
    labelled('Plan', planId),
    ...(status.pauses ?? []).map((pause) => `Paused ${describePause(pause)}`),
    ...remarksOn(status),
    labelled('Next attempt', nextAttempt && when(nextAttempt, now)),
    ...nextSteps(status),
    ...section(holdsTitle, holds.filter((hold) => hold !== own).map(describeHold)),
    ...section('Warnings (every upgrade of this release does this)', preview?.warnings?.map(describeHold)),
    ...section(
      'Forces',
      (status.forces ?? (status.lastForce && [status.lastForce]))?.flatMap((force) => forceRows(force, now)),
    ),
    ...section(
      'Pauses',
      status.pauseHistory?.map((pause) => `${when(pause.time, now)}, on ${pause.on}${signedBy(pause)}`),
    ),
  ];
  return `${planText(status, screen)}\n${lines(verdict)}`;
}

/** What the release reads and what an upgrade would do, without the verdict. */
export function planText(status: Status, screen: Screen): string {
  const { lookups, changes, preview, diff } = status;
  const planned = new Set(changes.map(refId));
  const missing = status.missing.filter((each) => !each.stale && !planned.has(refId(each)));
  const hasNoLookups = lookups?.length === 0 && (isInSync(status) || isStale(status));
  const sideEffectsTitle = isInSync(status)
    ? 'Any upgrade would'
    : preview?.action === 'install'
      ? 'It would also'
      : 'Like any upgrade, it would also';
  const plan = lines([
    headingOf(status),
    ...section('Changed by the file', preview?.changedInputs?.map(describeRef)),
    ...section('Lookups', hasNoLookups ? ['none'] : lookups?.map(lookupRow)),
    ...section('Missing', firstFew(missing, MISSING_SHOWN, missingRow)),
    ...section(`${actorOf(status)} would`, [
      ...changes.flatMap(changeRows),
      ...status.restarts.map((ref) => row('restart', describeRef(ref))),
    ]),
    ...section(sideEffectsTitle, [
      ...status.sideEffects.flatMap(changeRows),
      ...status.hooks.map((hook) => row('run hook', describeHook(hook))),
    ]),
  ]);
  const notes = lines([
    ...section('Not served', status.unserved.map(kindId)),
    ...section('Notes', status.notes),
  ]);
  return plan + (diff ? `\n${paintedDiff(diff, screen)}` : '') + notes;
}

export function headingOf({ kind, namespace, name, revision, cluster, preview, without }: Status): string {
  return [
    `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`,
    revision !== undefined && `revision ${revision}`,
    cluster !== undefined && `in cluster ${cluster}`,
    preview && 'with the file applied',
    without && `as if ${describeRef(without)} were deleted`,
  ]
    .filter(Boolean)
    .join(', ');
}

export function verdictLine({ standing, reason, message }: Status): string {
  return `${standing}${reason === 'Satisfied' ? '' : ` (${reason})`}: ${message}`;
}

/** First how to fix the cause, and then the one command to type. */
export function nextSteps({ reason, command, approve }: Status): Line[] {
  const approval = reason === 'AwaitingApproval' ? 'To approve it' : 'To go ahead anyway';
  const other = reason === 'ForceDue' ? 'To force it' : 'Next';
  return [labelled('To fix it', rowFor(reason).remedy), labelled(approve ? approval : other, command)];
}

/** What deserves a look even if the target is in sync. */
export function remarksOn(status: Status): string[] {
  const risks = [...new Set(status.holds.map(({ code }) => code))].join(', ');
  return [
    status.approved &&
      `Approved: this plan is forced ${status.pauses ? 'as soon as the pause ends' : 'next'}${risks && `, in spite of ${risks}`}`,
    labelled('Approval', status.approval),
    labelled('Ignored', status.allowanceError),
    labelled('Wave', status.waveError),
    labelled('Not ready', status.notReady),
    labelled('Mismatch', status.mismatch && describeMismatch(status.mismatch)),
    labelled('Out of date', status.reason !== 'RecordOutdated' && status.outdated),
  ].filter((line) => typeof line === 'string');
}

const DIFF_COLOURS: readonly (readonly [RegExp, Colour])[] = [
  [/^(---|\+\+\+) \S*\//, 'bold'],
  [/^@@/, 'cyan'],
  [/^-/, 'red'],
  [/^\+/, 'green'],
];

export function paintedDiff(diff: string, { paint }: Screen): string {
  return diff.replace(/^.+$/gm, (line) => {
    const colour = DIFF_COLOURS.find(([pattern]) => pattern.test(line))?.[1];
    return colour ? paint(colour, line) : line;
  });
}

export function describePause({ on, scope, until, invalid, signature }: PauseReport): string {
  const end = until === undefined ? 'with no end' : `until ${until.replace(/\.\d+Z$/, 'Z')}`;
  const why = invalid
    ? ', because the value is neither "true" nor an RFC 3339 time such as 2030-01-31T08:00:00Z'
    : '';
  return `by ${PAUSE_ANNOTATION} on ${on}${scope === 'everything' ? ' (all releases)' : ''}, ${end}${why}${signedBy(signature)}`;
}

export function describeMismatch(mismatch: NonNullable<Status['mismatch']>): string {
  const { revision, planId, objects, wouldBeHeld } = mismatch;
  const gravity = wouldBeHeld ? ', in a way that would have been held' : '';
  return `revision ${revision} differs from plan ${planId}${gravity}: ${objects.join(', ')}`;
}

export function describeHold({ code, message }: HoldReport): string {
  return `${code}: ${message}`;
}

export function describeHook(hook: HookRun): string {
  return `${describeRef(hook)} (${hook.events.join(', ')})`;
}

export function describeOutcome({ outcome = 'running', approved, approvedBy }: PastForce): string {
  return approved ? `${outcome} (approved${approvedBy ? ` by ${approvedBy}, self-reported` : ''})` : outcome;
}

export function when(time: string, now: number): string {
  const seconds = Math.round((Date.parse(time) - now) / 1000);
  const size = Math.abs(seconds);
  const [length, unit] =
    size < 120 ? [1, 's'] : size < 7200 ? [60, 'm'] : size < 172_800 ? [3600, 'h'] : [86_400, 'd'];
  const span = `${Math.round(size / length)}${unit}`;
  return `${time.replace(/\.\d+Z$/, 'Z')} (${seconds > 0 ? `in ${span}` : `${span} ago`})`;
}

/** Each text that is set, on a line of its own. */
export function lines(texts: readonly Line[]): string {
  return texts.map((text) => (typeof text === 'string' ? `${oneLine(text)}\n` : '')).join('');
}

function signedBy({ user, reason }: Partial<Signature> = {}): string {
  return (user ? `; set by ${user} (self-reported)` : '') + (reason ? `; reason: ${reason}` : '');
}

function actorOf({ preview }: Status): string {
  return preview === undefined || preview.action === 'none' ? 'A force' : 'Flux';
}

function labelled(label: string, text: Line): Line {
  return text ? `${label}: ${text}` : undefined;
}

function section(title: string, rows: readonly Line[] = []): Line[] {
  return rows.length === 0 ? [] : ['', `${title}:`, ...rows.map((text) => text && `  ${text}`)];
}

function row(label: string, text: string): string {
  return `${label.padEnd(10)} ${text}`;
}

function lookupRow(lookup: NonNullable<Status['lookups']>[number]): string {
  const { name, count } = lookup;
  return row(
    name === undefined ? `${count} found` : count > 0 ? 'found' : 'not found',
    describeQuery(lookup),
  );
}

function missingRow(each: Status['missing'][number]): string {
  return describeRef(each) + (each.cluster ? ' in the hub' : '') + (each.detail ? ` (${each.detail})` : '');
}

function changeRows(change: Change): string[] {
  return [
    row(change.action.toLowerCase(), describeRef(change)),
    ...change.fields.map((path) => row('', `  ${path}`)),
  ];
}

function forceRows(force: PastForce, now: number): Line[] {
  const { time, revision, cause, planId, changes = [], message } = force;
  const head = [
    when(time, now),
    describeOutcome(force),
    revision && `revision ${revision}`,
    planId && `plan ${planId}`,
  ];
  const details = [cause && `because ${cause}`, ...changes, message];
  return [head.filter(Boolean).join(', '), ...details.map((text) => text && `  ${text}`)];
}
