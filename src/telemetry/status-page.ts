import type { Ledger } from '../domain/force/ledger.js';
import type { PlanSummary } from '../domain/status/plan-summary.js';
import { describeRef, type Ref } from '../domain/refs.js';
import type { GateStatus, Outcome, TargetStatus } from '../domain/status/status.js';
import { formatTime } from '../domain/time.js';
import { factsOf, overallState, summaryOf, targetsToShow, when } from './report.js';

export interface RecentForce {
  readonly ref: Ref;
  readonly at: number;
  readonly gates: readonly string[];
  readonly plan?: Ledger['plan'];
  /** The ledger has neither, so they are unset for an earlier leader's force. */
  readonly objects?: string;
  readonly summary?: PlanSummary;
  readonly end?: { readonly outcome: Outcome; readonly message: string };
}

export interface PageContent {
  readonly version: string;
  /** What this replica is doing. */
  readonly role: string;
  /** Unset on a standby, which knows nothing. */
  readonly gates?: readonly GateStatus[];
  readonly forces: readonly RecentForce[];
  readonly now: number;
}

const MAX_ROWS = 200;

const STYLE = `
:root { color-scheme: light dark; --line: #8884; --quiet: #808891; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 1.5rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; margin: 0; } h2 { font-size: 1.05rem; margin: 1.8rem 0 0.1rem; }
p { margin: 0.2rem 0 0.5rem; color: var(--quiet); }
table { width: 100%; border-collapse: collapse; }
td { padding: 0.5rem 0.8rem 0.5rem 0; border-top: 1px solid var(--line); vertical-align: top; overflow-wrap: anywhere; }
td:first-child { width: 6.8rem; }
dl { display: grid; grid-template-columns: 6.8rem 1fr; margin: 0.2rem 0 0; font-size: 0.92em; }
dt { color: var(--quiet); grid-column: 1; } dd { margin: 0; grid-column: 2; }
.badge { padding: 0.1rem 0.5rem; border-radius: 0.3rem; color: #fff; background: #b3261e; font-size: 0.85rem; white-space: nowrap; }
.satisfied, .repaired { background: #1b7a3d; } .waiting, .running { background: #9a6700; } .unknown { background: #5d6670; }
`;

/** Markup that is safe to send. Only `html` makes it, and that escapes every string put into it. */
class Markup {
  constructor(readonly text: string) {}
}

function html(
  parts: TemplateStringsArray,
  ...values: readonly (string | Markup | readonly Markup[])[]
): Markup {
  const render = (value: string | Markup): string =>
    value instanceof Markup
      ? value.text
      : value.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  return new Markup(
    String.raw({ raw: parts }, ...values.map((value) => [value].flat().map(render).join(''))),
  );
}

export function statusPage({ version, role, gates, forces, now }: PageContent): string {
  const state = gates?.length ? overallState(gates) : undefined;
  const none =
    gates?.length === 0 ? html`<h2>No gates</h2><p>Create a ClusterGate, or run with --cozystack.</p>` : [];
  const recent =
    forces.length === 0
      ? html`<p>None since this replica began to lead.</p>`
      : html`<table>${forces.map((force) => forceRow(force, now))}</table>`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="refresh" content="5"><title>rendergate: ${state ?? role}</title><style>${new Markup(STYLE)}</style></head>
<body><h1>rendergate ${state ? badge(state) : []}</h1>
<p>${role} &middot; version ${version} &middot; ${formatTime(now).replace(/\.\d+/, '')} &middot; <a href="metrics">metrics</a></p>
${none}${gates?.map((gate) => gateSection(gate, now)) ?? []}
${gates ? html`<h2>Recent forces</h2>${recent}` : []}
</body></html>
`.text;
}

function gateSection(gate: GateStatus, now: number): Markup {
  const targets = targetsToShow(gate);
  const rest =
    targets.length > MAX_ROWS
      ? html`<p>and ${String(targets.length - MAX_ROWS)} more; rendergate check lists them all</p>`
      : [];
  return html`<h2>${gate.name}</h2><p>${summaryOf(gate)}</p><table>${targets.slice(0, MAX_ROWS).map((status) => targetRow(status, now))}</table>${rest}`;
}

function targetRow(status: TargetStatus, now: number): Markup {
  return row(status.state, status, factsOf(status, now));
}

function forceRow({ ref, at, gates, plan, objects, summary, end }: RecentForce, now: number): Markup {
  const facts: [string, string[]][] = [['sent', [`${when(formatTime(at), now)}, by ${gates.join(', ')}`]]];
  if (plan)
    facts.push(['because', [plan.because]], ['plan', [plan.approved ? `${plan.id}, approved` : plan.id]]);
  if (objects !== undefined) facts.push(['for', [objects]]);
  if (summary?.restarts.length) facts.push(['restarts', [...summary.restarts]]);
  if (summary?.hooks.length) facts.push(['hooks', [...summary.hooks]]);
  if (end && end.outcome !== 'repaired') facts.push(['why', [end.message]]);
  return row(end?.outcome ?? 'running', ref, facts);
}

function row(word: string, ref: Ref, facts: readonly [string, string[]][]): Markup {
  const items = facts.map(
    ([label, lines]) =>
      html`<dt>${label}</dt>${lines.map((line) => html`<dd>${label === 'command' ? html`<code>${line}</code>` : line}</dd>`)}`,
  );
  return html`<tr><td>${badge(word)}</td><td><b>${describeRef(ref)}</b><dl>${items}</dl></td></tr>`;
}

function badge(word: string): Markup {
  return html`<span class="badge ${word}">${word}</span>`;
}
