import { firstFew } from '../../domain/first-few.js';
import { describeRef, refId } from '../../domain/refs.js';
import type { GateStatus, LastForce, TargetStatus } from '../model.js';
import { oneLine } from '../../domain/text.js';
import { lookupsOf, type Finding, type LookupCount } from '../../domain/trace/finding.js';
import type { Change, Forecast } from '../../domain/trace/plan.js';
import { describeQuery } from '../../domain/trace/query.js';
import { factsOf, overallState, when } from '../check-text.js';
import type { PageContent } from './content.js';
import { html, link, type Content, type Markup } from './html.js';
import { badge, factList, forceRow, frame, MAX_ROWS, row } from './layout.js';

const MAX_FIELDS = 20;

/** What one gate says of the target. */
interface View {
  readonly gate: GateStatus;
  readonly status: TargetStatus;
}

/** All that is known of one target, by its `refId`. Undefined if no gate has it. */
export function targetPage(content: PageContent, id: string): string | undefined {
  const views = (content.gates ?? []).flatMap((gate) =>
    gate.targets.filter((status) => refId(status) === id).map((status) => ({ gate, status })),
  );
  const target = views[0]?.status;
  if (target === undefined) return undefined;
  const finding = content.findings?.latest(target);
  const state = overallState(
    views.map(({ gate, status }) => ({ ...gate, problem: undefined, targets: [status] })),
  );
  return frame(content, {
    title: describeRef(target),
    heading: html`${describeRef(target)} ${badge(state)}`,
    body: [
      section(
        'Gates',
        views.map((view) => gateRow(view, finding, content.now)),
      ),
      holdSection(views),
      planSection(views, finding),
      lookupSection(target, finding),
      forceSection(target, content),
    ],
  });
}

function section(title: string, rows: readonly Markup[], intro: Content = []): Markup {
  const rest = rows.length > MAX_ROWS ? html`<p>and ${String(rows.length - MAX_ROWS)} more</p>` : [];
  return html`<h2>${title}</h2>${intro}<table>${rows.slice(0, MAX_ROWS)}</table>${rest}`;
}

/** The tracer may be one trace ahead of the gate, and two plans must not be shown as one. */
function forecastOf({ planId }: TargetStatus, finding: Finding | undefined): Forecast | undefined {
  const conclusion = finding?.conclusion;
  return conclusion?.state === 'stale' && conclusion.id === planId ? conclusion : undefined;
}

/** Without what the sections below tell. */
function gateRow({ gate, status }: View, finding: Finding | undefined, now: number): Markup {
  const changes = new Set(forecastOf(status, finding)?.changes.map(refId));
  const missing = status.missing.filter((each) => !changes.has(refId(each)));
  const isHold = status.plan?.holds.some((hold) => hold.reason === status.reason);
  const message = isHold ? 'see the holds below' : status.message;
  const facts = factsOf({ ...status, missing, message, plan: undefined, lastForce: undefined }, now);
  const name = link({ gate: gate.name }, html`<b>${gate.name}</b>`);
  return row(badge(status.state), html`${name} <small>mode ${gate.mode}</small>${factList(facts)}`);
}

function holdSection(views: readonly View[]): Content {
  const rows = views.flatMap(({ gate, status }) =>
    (status.plan?.holds ?? []).map(({ reason, message }) =>
      row(badge('held'), html`<b>${reason}</b> <small>by ${gate.name}</small><br>${message}`),
    ),
  );
  return rows.length === 0 ? [] : section('Holds', rows);
}

function planSection(views: readonly View[], finding: Finding | undefined): Content {
  const status = views.find((view) => view.status.plan)?.status;
  if (status?.plan === undefined) return [];
  const { causes, restarts, hooks, notes, dryRun } = status.plan;
  const forecast = forecastOf(status, finding);
  const rows = [
    ...(forecast?.changes ?? []).map((change) => changeRow(change, [])),
    ...(forecast?.sideEffects ?? []).map((change) =>
      changeRow(change, html` <small>as a side effect</small>`),
    ),
    ...restarts.map((line) => row('restart', line)),
    ...hooks.map((line) => row('run hook', line)),
  ];
  const facts = factList([
    ['id', status.planId ? [status.planId] : []],
    ['because', causes],
    ['dry run', [dryRun]],
    ['notes', notes],
  ]);
  return section('Plan', rows, html`${facts}<p></p>`);
}

function changeRow(change: Change, remark: Content): Markup {
  const { action, fields } = change;
  const shown = firstFew(fields, MAX_FIELDS, oneLine);
  return row(action.toLowerCase(), [
    describeRef(change),
    remark,
    shown.map((field) => html`<br><small>${field}</small>`),
  ]);
}

function lookupSection({ cluster = '' }: TargetStatus, finding: Finding | undefined): Markup {
  if (finding === undefined) return section('Lookups', [], html`<p>This target has not been traced.</p>`);
  const rows = lookupsOf(finding).map((lookup) => lookupRow(lookup, cluster));
  const { state } = finding.conclusion;
  if (state === 'unknown' || state === 'waiting')
    return section('Lookups', rows, html`<p>The last trace did not finish, so there may be others.</p>`);
  const intro =
    rows.length === 0
      ? 'The chart looks nothing up.'
      : 'As of the last trace. Each leads to the targets that share it.';
  return section('Lookups', rows, html`<p>${intro}</p>`);
}

function lookupRow(lookup: LookupCount, cluster: string): Markup {
  const { name, found } = lookup;
  const text = describeQuery(lookup);
  return row(
    name === undefined ? `${found} found` : found > 0 ? 'found' : 'not found',
    link({ lookup: text, group: lookup.apiGroup, cluster }, text),
  );
}

function forceSection(target: TargetStatus, { forces, now }: PageContent): Markup {
  const own = forces.filter(({ ref }) => refId(ref) === refId(target));
  const rows = own.map((force) => forceRow(force, [], now));
  // The ledger outlasts this process, and its list.
  const { lastForce } = target;
  if (lastForce && !own.some(({ at }) => at >= Date.parse(lastForce.time)))
    rows.unshift(lastForceRow(lastForce, now));
  return section('Forces', rows, rows.length === 0 ? html`<p>None is recorded.</p>` : []);
}

function lastForceRow({ time, outcome, because, planId, approved }: LastForce, now: number): Markup {
  const facts = factList([
    ['sent', [when(time, now)]],
    ['because', because ? [because] : []],
    ['plan', planId ? [approved ? `${planId}, approved` : planId] : []],
  ]);
  return row(badge(outcome ?? 'running'), facts);
}
