import { describeRef } from '../../domain/refs.js';
import type { GateStatus, TargetStatus } from '../model.js';
import { lookupsOf } from '../../domain/trace/finding.js';
import { describeQuery, type Query } from '../../domain/trace/query.js';
import type { State } from '../../domain/verdicts.js';
import { factsOf } from '../check-text.js';
import type { PageContent } from './content.js';
import { html, link, type Markup } from './html.js';
import { badge, frame, MAX_ROWS, row, targetLink } from './layout.js';

export const MAX_FILTER_LENGTH = 1000;

const WORST_FIRST: readonly State[] = ['unknown', 'unsatisfied', 'waiting', 'satisfied'];

export interface Filter {
  /** Words, all of which must match. */
  readonly q: string;
  readonly gate?: string;
  /** As `describeQuery` gives it. */
  readonly lookup?: string;
  /** The API group of that lookup. The core group is empty. */
  readonly group?: string;
  /** The hub is empty. */
  readonly cluster?: string;
  /** The first is 1. */
  readonly page: number;
}

interface Match {
  readonly gate: string;
  readonly status: TargetStatus;
  readonly name: string;
}

/** One line for each target of each gate, the worst first. */
export function targetListPage(content: PageContent, filter: Filter): string {
  const { q, gate, lookup, group, cluster } = filter;
  const scope = Object.fromEntries(
    Object.entries({ gate, lookup, group, cluster }).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, value]],
    ),
  );
  const matches = matchesOf(content, filter);
  const pages = Math.max(1, Math.ceil(matches.length / MAX_ROWS));
  // The list may have shrunk since the link was made.
  const page = Math.min(filter.page, pages);
  const start = (page - 1) * MAX_ROWS;
  const shown = matches.slice(start, start + MAX_ROWS);
  const turn = (to: number, text: string): Markup => link({ ...scope, q, page: String(to) }, text);
  const range =
    shown.length === 0 ? 'No target matches' : `${start + 1} to ${start + shown.length} of ${matches.length}`;
  const pager = html`<nav><span>${range}</span>${page > 1 ? turn(page - 1, 'Previous') : []}${page < pages ? turn(page + 1, 'Next') : []}</nav>`;
  return frame(content, {
    title: q || 'targets',
    heading: [
      'Targets',
      gate ? ` of ${gate}` : [],
      cluster ? ` in cluster ${cluster}` : [],
      lookup ? ` that look up ${lookup}` : [],
    ],
    body: html`<form role="search">${Object.entries(scope).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}
<input type="search" name="q" value="${q}" maxlength="${String(MAX_FILTER_LENGTH)}" aria-label="Filter" placeholder="Name, reason or lookup" autocapitalize="off"${q === '' && page === 1 ? html` autofocus` : []}><button>Filter</button></form>
${stateLinks(content.gates ?? [], 'All targets')}${pager}<table>${shown.map(matchRow)}</table>${pages > 1 ? pager : []}`,
  });
}

export function stateLinks(gates: readonly GateStatus[], all: string): Markup {
  const targets = gates.flatMap((gate) => gate.targets);
  const links = WORST_FIRST.map((state) => {
    const { length } = targets.filter((each) => each.state === state);
    return length === 0 ? [] : link({ q: state }, `${length} ${state}`);
  });
  return html`<nav>${link({ q: '' }, html`<b>${all}</b>`)}${links}</nav>`;
}

function matchesOf(content: PageContent, filter: Filter): Match[] {
  const words = [...new Set(filter.q.toLowerCase().match(/\S+/g))];
  // As mere text, "satisfied" would find "unsatisfied" too.
  const states = WORST_FIRST.filter((state) => words.includes(state));
  const parts = words.filter((word) => !states.some((state) => state === word));
  const hasParts = (match: Match): boolean => {
    const text = parts.length === 0 ? '' : searchText(match, content);
    return parts.every((part) => text.includes(part));
  };
  const isWanted = (lookup: Query): boolean =>
    describeQuery(lookup) === filter.lookup && lookup.apiGroup === (filter.group ?? lookup.apiGroup);
  const rank = ({ status }: Match): number => WORST_FIRST.indexOf(status.state);
  // Made here, as a collator pages in 2 MiB of locale data.
  const byName = new Intl.Collator('en', { numeric: true });
  return (content.gates ?? [])
    .filter(({ name }) => name === (filter.gate ?? name))
    .flatMap(({ name, targets }) =>
      targets.map((status) => ({ gate: name, status, name: describeRef(status) })),
    )
    .filter((match) => (states.length === 0 || states.includes(match.status.state)) && hasParts(match))
    .filter(({ status }) => filter.cluster === undefined || filter.cluster === (status.cluster ?? ''))
    .filter(({ status }) => filter.lookup === undefined || lookupsBy(status, content).some(isWanted))
    .sort((a, b) => rank(a) - rank(b) || byName.compare(a.name, b.name));
}

function searchText({ gate, status, name }: Match, content: PageContent): string {
  const facts = factsOf(status, content.now).flatMap(([, lines]) => lines);
  return [name, gate, status.reason, ...facts, ...lookupsBy(status, content).map(describeQuery)]
    .join('\n')
    .toLowerCase();
}

function lookupsBy(target: TargetStatus, { findings }: PageContent): Query[] {
  const finding = findings?.latest(target);
  return finding ? lookupsOf(finding) : [];
}

function matchRow({ gate, status }: Match): Markup {
  const { state, reason } = status;
  return row(
    badge(state),
    html`${targetLink(status)} <small>${state === 'satisfied' ? gate : `${reason} · ${gate}`}</small>`,
  );
}
