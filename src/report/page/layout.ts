/** The frame of every page, with its style and its one script. */
import { createHash } from 'node:crypto';
import { html, type Content, type Markup } from './html.js';

const STYLE = html`<style>
:root { color-scheme: light dark; --quiet: light-dark(#5d6670, #9aa4af); }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; } h2 { font-size: 1.05rem; margin: 1.6rem 0 0.3rem; }
p { margin: 0.2rem 0; } small { color: var(--quiet); } pre { white-space: pre-wrap; }
pre, code { font: 13px/1.5 ui-monospace, 'DejaVu Sans Mono', monospace; } code { user-select: all; background: #8882; }
nav a { margin-right: 1rem; }
a { color: light-dark(#0b57d0, #8ab4f8); }
li { padding: 0.5rem 0; border-top: 1px solid #8884; } ul { list-style: none; margin: 0; padding: 0; }
form { display: flex; gap: 0.5rem; margin: 0.5rem 0; } input { flex: 1; min-width: 0; } input, button { font: inherit; }
.badge { padding: 0.1rem 0.5rem; border-radius: 0.3rem; color: #fff; background: #5d6670; font-weight: 400; font-size: 0.85rem; white-space: nowrap; }
.failed { background: #b3261e; } .held { background: #a55200; } .stale { background: #1f5fbf; }
.in-sync { background: #1b7a3d; } .paused { background: #6f42c1; }
[role=status]:not(:empty) { position: fixed; top: 0; right: 0; padding: 0.4rem 0.8rem; color: #fff; background: #b3261e; }
</style>`;

/** Refreshes the page. It replaces only what has changed, so the focus, a selection and typed text stay. */
export const SCRIPT = html`<script>
function update(old, next) {
  if (old.isEqualNode(next)) return;
  if (!old.cloneNode().isEqualNode(next.cloneNode())) return old.replaceWith(next);
  const [olds, nexts] = [[...old.childNodes], [...next.childNodes]];
  nexts.forEach((child, at) => (olds[at] ? update(olds[at], child) : old.append(child)));
  olds.slice(nexts.length).forEach((child) => child.remove());
}
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  const next = new DOMParser().parseFromString(await response.text(), 'text/html');
  for (const part of ['main', 'title', '[role=status]']) update(document.querySelector(part), next.querySelector(part));
}
const warn = () => (document.querySelector('[role=status]').textContent = 'rendergate does not answer, so this page is out of date.');
const later = () => setTimeout(() => refresh().catch(warn).finally(later), 5000);
later();
</script>`;

const hash = createHash('sha256').update(SCRIPT.text.slice('<script>'.length, -'</script>'.length));

/** The pages load nothing, and run no script but that one. */
export const CONTENT_POLICY = `default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-${hash.digest('base64')}'`;

/** `words` are the states to show beside the title, and `about` says which replica this is. */
export function frame(title: string, words: readonly string[], about: string, body: Content): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>${[title, ...words].join(', ')}</title>${STYLE}</head>
<body><div role="status"></div><main><h1>${title} ${badges(words)}</h1>
<p><small>${about} &middot; <a href="?">overview</a> &middot; <a href="metrics">metrics</a></small></p>
${body}
</main>${SCRIPT}</body></html>
`.text;
}

export function badges(words: readonly string[]): Markup[] {
  return words.map((word) => html`<span class="badge ${word.replace(' ', '-')}">${word}</span> `);
}
