import { firstFew } from '../../domain/first-few.js';
import { describeRef, refId } from '../../domain/refs.js';
import type { GateStatus, TargetStatus } from '../model.js';
import { oneLine } from '../../domain/text.js';
import { lookupsOf, type Finding, type LookupCount } from '../../domain/trace/finding.js';
import type { Change, Forecast } from '../../domain/trace/plan.js';
import { describeQuery } from '../../domain/trace/query.js';
import { describeFound, factsOf } from '../facts.js';
import { worstFirst } from '../standing.js';
import type { PageContent } from './content.js';
import { html, link, type Content, type Markup } from './html.js';
import { badge, badges, factList, forceRow, frame, MAX_ROWS, row } from './layout.js';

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
  const [worst = target] = worstFirst(views.map(({ status }) => status));
  return frame(content, {
    title: describeRef(target),
    heading: html`${describeRef(target)} ${badges(worst)}`,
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

/** It leaves the plan and the forces to the sections below. */
function gateRow({ gate, status }: View, finding: Finding | undefined, now: number): Markup {
  const changes = new Set(forecastOf(status, finding)?.changes.map(refId));
  const missing = status.missing.filter((each) => !changes.has(refId(each)));
  const facts = factsOf({ ...status, missing, plan: undefined, lastForce: undefined }, now);
  const problem = gate.problem ? [`${gate.problem.reason}: ${gate.problem.message}`] : [];
  const name = link({ gate: gate.name }, html`<b>${gate.name}</b>`);
  return row(
    badge(status.standing),
    html`${name} <small>mode ${gate.mode}</small>${factList([...facts, ['gate', problem]])}`,
  );
}

function holdSection(views: readonly View[]): Content {
  const rows = views.flatMap(({ gate, status }) =>
    (status.plan?.holds ?? []).map(({ code, message }) =>
      row(badge('held'), html`<b>${code}</b> <small>by ${gate.name}</small><br>${message}`),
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
  const text = describeQuery(lookup);
  return row(
    describeFound(lookup, lookup.found),
    link({ lookup: text, group: lookup.apiGroup, cluster }, text),
  );
}

function forceSection(target: TargetStatus, content: PageContent): Markup {
  const own = content.forces.filter(({ ref }) => refId(ref) === refId(target));
  // The ledger outlasts this process, and its list.
  const { time = '', outcome, planId, because = '', approved } = target.lastForce ?? {};
  const at = Date.parse(time);
  if (target.lastForce && !own.some((force) => force.at >= at)) {
    const plan = planId === undefined ? undefined : { id: planId, because, approved };
    own.unshift({ ref: target, at, gates: [], plan, end: outcome && { outcome } });
  }
  const rows = own.map((force) => forceRow(force, [], content));
  return section('Forces', rows, rows.length === 0 ? html`<p>None is recorded.</p>` : []);
}
