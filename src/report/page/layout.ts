/** The frame, and the parts that several pages have. */
import { describeRef, refId, type Ref } from '../../domain/refs.js';
import { formatTime } from '../../domain/time.js';
import { PURPOSES, when, type Fact } from '../facts.js';
import type { Report } from '../model.js';
import type { PageContent, RecentForce } from './content.js';
import { html, link, type Content, type Markup } from './html.js';
import { SCRIPT } from './script.js';

/** The most rows that one table has. */
export const MAX_ROWS = 200;

const COMMANDS = [...PURPOSES, 'resume'];

const STYLE = html`<style>
:root { color-scheme: light dark; --line: #8884; --quiet: #5d6670; --link: #0b57d0; }
@media (prefers-color-scheme: dark) { :root { --quiet: #9aa4af; --link: #8ab4f8; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; } h2 { font-size: 1.05rem; margin: 1.8rem 0 0.1rem; }
p { margin: 0.2rem 0 0.5rem; } p, dt, small { color: var(--quiet); } small { font-size: 0.92em; }
a { color: var(--link); text-decoration: none; } a:hover, p a { text-decoration: underline; }
table { width: 100%; border-collapse: collapse; }
td { padding: 0.5rem 0.8rem 0.5rem 0; border-top: 1px solid var(--line); vertical-align: top; }
td:first-child { width: 6.8rem; }
dl { display: grid; grid-template-columns: 6.8rem 1fr; margin: 0.2rem 0 0; font-size: 0.92em; }
dt { grid-column: 1; } dd { margin: 0; grid-column: 2; } code { user-select: all; } time { white-space: nowrap; }
form { display: flex; gap: 0.5rem; margin: 1rem 0 0.5rem; } input { flex: 1; min-width: 0; }
input, button { font: inherit; padding: 0.35rem 0.6rem; } button { flex: none; }
nav { display: flex; flex-wrap: wrap; gap: 0.3rem 1.2rem; margin: 0.8rem 0; }
.badge { padding: 0.1rem 0.5rem; border-radius: 0.3rem; color: #fff; background: #b3261e; font-weight: 400; font-size: 0.85rem; white-space: nowrap; }
.in-sync, .repaired { background: #1b7a3d; } .held, .warning { background: #a55200; } .paused { background: #6f42c1; }
.stale, .running { background: #1f5fbf; } .waiting, .unknown { background: #5d6670; }
section { border: 1px solid var(--line); border-radius: 0.4rem; padding: 0.6rem 0.9rem; margin: 0.7rem 0; }
h3 { font-size: 1rem; margin: 0 0 0.5rem; } h3 a { font-weight: 400; } section p { color: inherit; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
[role=status]:not(:empty) { position: fixed; top: 0; right: 0; padding: 0.4rem 0.8rem; color: #fff; background: #333; }
@media (max-width: 36rem) {
  h1 { font-size: 1.15rem; } dl { grid-template-columns: 5.6rem 1fr; }
  tr { display: block; padding: 0.5rem 0; border-top: 1px solid var(--line); }
  td { display: inline; padding: 0 0.4rem 0 0; border: 0; }
}
</style>`;

interface Page {
  readonly title: string;
  readonly heading: Content;
  readonly body: Content;
  /** A refresh would wipe what is being typed, or change a plan that is being read. */
  readonly refreshes?: boolean;
}

export function frame(
  { role, version, now }: PageContent,
  { title, heading, body, refreshes }: Page,
): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>rendergate: ${title}</title>${STYLE}</head>
<body>${refreshes ? html`<div role="status"></div>` : []}<main><h1>${heading}</h1>
<p>${role} &middot; version ${version} &middot; <time>${formatTime(now).replace(/\.\d+/, '')}</time> &middot; ${link({}, 'overview')} &middot; <a href="metrics">metrics</a></p>
${body}
</main>${SCRIPT}</body></html>
`.text;
}

export function badge(word: string): Markup {
  return html`<span class="badge ${word.replace(' ', '-')}">${word}</span>`;
}

export function badges({ standing, pauses }: Pick<Report, 'standing' | 'pauses'>): Content {
  return [badge(standing), pauses ? [' ', badge('paused')] : []];
}

export function targetLink(ref: Ref): Markup {
  return link({ target: refId(ref) }, html`<b>${describeRef(ref)}</b>`);
}

export function row(first: Content, rest: Content): Markup {
  return html`<tr><td>${first}</td><td>${rest}</td></tr>`;
}

export function factList(facts: readonly Fact[]): Markup {
  const items = facts
    .filter(([, lines]) => lines.length > 0)
    .map(
      ([label, lines]) =>
        html`<dt>${label}</dt>${lines.map((line) => html`<dd>${COMMANDS.includes(label) ? html`<code tabindex="0">${line}</code>` : line}</dd>`)}`,
    );
  return html`<dl>${items}</dl>`;
}

export function forceRow(
  force: RecentForce,
  heading: Content,
  { gates: all = [], now }: PageContent,
): Markup {
  const { ref, at, gates, plan, objects, summary, end } = force;
  const isFollowed = (): boolean =>
    all.some(({ targets }) =>
      targets.some(
        (each) =>
          each.name === ref.name &&
          refId(each) === refId(ref) &&
          Date.parse(each.lastForce?.time ?? '') === at,
      ),
    );
  const isLost = end === undefined && !isFollowed();
  const facts = factList([
    ['sent', [when(formatTime(at), now) + (gates.length > 0 ? `, by ${gates.join(', ')}` : '')]],
    ['because', plan ? [plan.because] : []],
    ['plan', plan ? [plan.approved ? `${plan.id}, approved` : plan.id] : []],
    ['for', objects ? [objects] : []],
    ['restarts', summary?.restarts ?? []],
    ['hooks', summary?.hooks ?? []],
    ['why', end?.message && end.outcome !== 'repaired' ? [end.message] : []],
    ['why', isLost ? ['the target was deleted, or left its gates, before the force ended'] : []],
  ]);
  return row(badge(end?.outcome ?? (isLost ? 'unknown' : 'running')), [heading, facts]);
}
