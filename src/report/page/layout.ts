/** The frame, and the parts that several pages have. */
import { describeRef, refId, type Ref } from '../../domain/refs.js';
import { formatTime } from '../../domain/time.js';
import { PURPOSES, when, type Fact } from '../facts.js';
import type { PageContent, RecentForce } from './content.js';
import { html, link, type Content, type Markup } from './html.js';

/** The most rows that one table has. */
export const MAX_ROWS = 200;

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
.badge { padding: 0.1rem 0.5rem; border-radius: 0.3rem; color: #fff; background: #b3261e; font-size: 0.85rem; white-space: nowrap; }
.satisfied, .repaired { background: #1b7a3d; } .waiting, .running { background: #9a6700; } .unknown { background: #5d6670; }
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
  /** A reload would wipe what is being typed, or change a plan that is being read. */
  readonly refreshes?: boolean;
}

export function frame(
  { role, version, now }: PageContent,
  { title, heading, body, refreshes }: Page,
): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
${refreshes ? html`<meta http-equiv="refresh" content="5">` : []}<title>rendergate: ${title}</title>${STYLE}</head>
<body><h1>${heading}</h1>
<p>${role} &middot; version ${version} &middot; <time>${formatTime(now).replace(/\.\d+/, '')}</time> &middot; ${link({}, 'overview')} &middot; <a href="metrics">metrics</a></p>
${body}
</body></html>
`.text;
}

export function badge(word: string): Markup {
  return html`<span class="badge ${word}">${word}</span>`;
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
        html`<dt>${label}</dt>${lines.map((line) => html`<dd>${PURPOSES.some((purpose) => purpose === label) ? html`<code>${line}</code>` : line}</dd>`)}`,
    );
  return html`<dl>${items}</dl>`;
}

export function forceRow(force: RecentForce, heading: Content, now: number): Markup {
  const { at, gates, plan, objects, summary, end } = force;
  const facts = factList([
    ['sent', [`${when(formatTime(at), now)}, by ${gates.join(', ')}`]],
    ['because', plan ? [plan.because] : []],
    ['plan', plan ? [plan.approved ? `${plan.id}, approved` : plan.id] : []],
    ['for', objects ? [objects] : []],
    ['restarts', summary?.restarts ?? []],
    ['hooks', summary?.hooks ?? []],
    ['why', end && end.outcome !== 'repaired' ? [end.message] : []],
  ]);
  return row(badge(end?.outcome ?? 'running'), [heading, facts]);
}
