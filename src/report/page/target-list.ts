import { describeRef } from '../../domain/refs.js';
import { lookupsOf } from '../../domain/trace/finding.js';
import { describeQuery, type Query } from '../../domain/trace/query.js';
import { factsOf } from '../facts.js';
import { STANDINGS, type TargetStatus } from '../model.js';
import { countStandings } from '../standing.js';
import { concernOf } from './concerns.js';
import type { PageContent } from './content.js';
import { html, link, type Markup } from './html.js';
import { badges, frame, MAX_ROWS, row, targetLink } from './layout.js';

export const MAX_FILTER_LENGTH = 1000;

/** In a filter, these match a target's condition and not its text. Links of earlier versions have the last two. */
const STATE_WORDS: readonly string[] = [...STANDINGS, 'satisfied', 'unsatisfied'];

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
  /** The title of a group on the overview. */
  readonly concern?: string;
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
  const { q, gate, lookup, group, cluster, concern } = filter;
  const scope = Object.fromEntries(
    Object.entries({ gate, lookup, group, cluster, concern }).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, value]],
    ),
  );
  const candidates = inScope(content, filter);
  const matches = matching(candidates, q, content);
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
      concern ? `: ${concern}` : [],
    ],
    body: html`<form role="search">${Object.entries(scope).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}
<input type="search" name="q" value="${q}" maxlength="${String(MAX_FILTER_LENGTH)}" aria-label="Filter" placeholder="Name, state, reason or lookup" autocapitalize="off"${q === '' && page === 1 ? html` autofocus` : []}><button>Filter</button></form>
${standingLinks(
  candidates.map(({ status }) => status),
  scope,
  'All',
)}${pager}<table>${shown.map(matchRow)}</table>${pages > 1 ? pager : []}`,
  });
}

/** Each link keeps the `scope`, in which `targets` are. */
export function standingLinks(
  targets: readonly TargetStatus[],
  scope: Readonly<Record<string, string>>,
  all: string,
): Markup {
  const counts = [
    ...countStandings(targets),
    ['paused', targets.filter(({ pauses }) => pauses).length] as const,
  ];
  const links = counts.map(([q, count]) => (count > 0 ? link({ ...scope, q }, `${count} ${q}`) : []));
  return html`<nav>${link({ ...scope, q: '' }, html`<b>${all}</b>`)}${links}</nav>`;
}

function inScope(content: PageContent, { gate, cluster, lookup, group, concern }: Filter): Match[] {
  const isWanted = (query: Query): boolean =>
    describeQuery(query) === lookup && query.apiGroup === (group ?? query.apiGroup);
  return (content.gates ?? [])
    .filter(({ name }) => name === (gate ?? name))
    .flatMap(({ name, targets }) =>
      targets.map((status) => ({ gate: name, status, name: describeRef(status) })),
    )
    .filter(({ status }) => cluster === undefined || cluster === (status.cluster ?? ''))
    .filter(({ status }) => concern === undefined || concern === concernOf(status)?.title)
    .filter(({ status }) => lookup === undefined || lookupsBy(status, content).some(isWanted));
}

function matching(candidates: readonly Match[], q: string, content: PageContent): Match[] {
  const words = [...new Set(q.toLowerCase().match(/in sync(?!\S)|\S+/g))];
  const states = words.filter((word) => STATE_WORDS.includes(word));
  const parts = words.filter((word) => word !== 'paused' && !states.includes(word));
  const isIn = ({ standing, state }: TargetStatus): boolean =>
    states.includes(standing) || (state !== 'waiting' && state !== 'unknown' && states.includes(state));
  const hasParts = (match: Match): boolean => {
    const text = parts.length === 0 ? '' : searchText(match, content);
    return parts.every((part) => text.includes(part));
  };
  const rank = ({ status }: Match): number => STANDINGS.indexOf(status.standing);
  // Made here, as a collator pages in 2 MiB of locale data.
  const byName = new Intl.Collator('en', { numeric: true });
  return candidates
    .filter(
      ({ status }) => (states.length === 0 || isIn(status)) && (status.pauses ?? !words.includes('paused')),
    )
    .filter(hasParts)
    .sort((a, b) => rank(a) - rank(b) || byName.compare(a.name, b.name));
}

function searchText({ gate, status, name }: Match, content: PageContent): string {
  const facts = factsOf(status, content.now).flatMap(([, lines]) => lines);
  return [
    name,
    gate,
    status.reason,
    ...(status.plan?.holds ?? []).map(({ code }) => code),
    ...facts,
    ...lookupsBy(status, content).map(describeQuery),
  ]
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
    badges(status),
    html`${targetLink(status)} <small>${state === 'satisfied' ? gate : `${reason} · ${gate}`}</small>`,
  );
}
