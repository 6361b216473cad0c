import { summaryOf, targetsToShow } from '../check-text.js';
import { factsOf } from '../facts.js';
import type { GateStatus, Standing } from '../model.js';
import { countStandings } from '../standing.js';
import { concernBoxes, concernOf } from './concerns.js';
import type { PageContent } from './content.js';
import { html, link, type Content, type Markup } from './html.js';
import { badge, badges, factList, forceRow, frame, row, targetLink } from './layout.js';
import { standingLinks } from './target-list.js';

const MAX_TARGETS = 20;
const MAX_FORCES = 25;

/** What needs a person, then the other targets gate by gate, and the latest forces. */
export function overviewPage(content: PageContent): string {
  const { role, gates } = content;
  const standing = gates?.length ? overallStanding(gates) : undefined;
  return frame(content, {
    title: standing ?? role,
    heading: html`rendergate ${standing ? badge(standing) : []}`,
    body: gates ? [gateSections(gates, content.now), forceSection(content)] : [],
    refreshes: true,
  });
}

function overallStanding(gates: readonly GateStatus[]): Standing {
  const [worst = 'in sync'] = countStandings(gates.flatMap(({ targets }) => targets))[0] ?? [];
  return gates.some(({ problem }) => problem) && (worst === 'in sync' || worst === 'waiting')
    ? 'unknown'
    : worst;
}

function gateSections(gates: readonly GateStatus[], now: number): Content {
  if (gates.length === 0) return html`<h2>No gates</h2><p>Create a ClusterGate, or run with --cozystack.</p>`;
  const boxes = concernBoxes(gates, now);
  return [
    standingLinks(
      gates.flatMap(({ targets }) => targets),
      {},
      'Filter targets',
    ),
    html`<h2>Needs attention</h2>${boxes.length > 0 ? boxes : html`<p>Nothing.</p>`}`,
    gates.map((gate) => gateSection(gate, now)),
  ];
}

function gateSection(gate: GateStatus, now: number): Markup {
  const rows = targetsToShow(gate)
    .filter((status) => concernOf(status) === undefined)
    .slice(0, MAX_TARGETS)
    .map((status) => row(badges(status), [targetLink(status), factList(factsOf(status, now))]));
  const { length } = gate.targets;
  const all =
    length > rows.length
      ? html`<p>${link({ gate: gate.name }, length === 1 ? 'The target of this gate' : `All ${length} targets of this gate`)}</p>`
      : [];
  return html`<h2>${gate.name}</h2><p>${summaryOf(gate)}</p><table>${rows}</table>${all}`;
}

function forceSection(content: PageContent): Markup {
  const rows = content.forces
    .slice(0, MAX_FORCES)
    .map((force) => forceRow(force, targetLink(force.ref), content));
  return html`<h2>Recent forces</h2>${rows.length === 0 ? html`<p>None since this replica began to lead.</p>` : html`<table>${rows}</table>`}`;
}
