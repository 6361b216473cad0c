import type { GateStatus } from '../model.js';
import { overallState, summaryOf, targetsToShow } from '../check-text.js';
import { factsOf } from '../facts.js';
import type { PageContent } from './content.js';
import { html, link, type Content, type Markup } from './html.js';
import { badge, factList, forceRow, frame, row, targetLink } from './layout.js';
import { stateLinks } from './target-list.js';

const MAX_TARGETS = 50;
const MAX_FORCES = 25;

/** What needs attention, gate by gate, and the latest forces. */
export function overviewPage(content: PageContent): string {
  const { role, gates, now } = content;
  const state = gates?.length ? overallState(gates) : undefined;
  const sections: Content = gates?.length
    ? [stateLinks(gates, 'Filter targets'), gates.map((gate) => gateSection(gate, now))]
    : html`<h2>No gates</h2><p>Create a ClusterGate, or run with --cozystack.</p>`;
  return frame(content, {
    title: state ?? role,
    heading: html`rendergate ${state ? badge(state) : []}`,
    body: gates ? [sections, forceSection(content)] : [],
    refreshes: true,
  });
}

function gateSection(gate: GateStatus, now: number): Markup {
  const rows = targetsToShow(gate)
    .slice(0, MAX_TARGETS)
    .map((status) => row(badge(status.state), [targetLink(status), factList(factsOf(status, now))]));
  const { length } = gate.targets;
  const all =
    length > rows.length
      ? html`<p>${link({ gate: gate.name }, `All ${length} targets of this gate`)}</p>`
      : [];
  return html`<h2>${gate.name}</h2><p>${summaryOf(gate)}</p><table>${rows}</table>${all}`;
}

function forceSection({ forces, now }: PageContent): Markup {
  const rows = forces.slice(0, MAX_FORCES).map((force) => forceRow(force, targetLink(force.ref), now));
  return html`<h2>Recent forces</h2>${rows.length === 0 ? html`<p>None since this replica began to lead.</p>` : html`<table>${rows}</table>`}`;
}
