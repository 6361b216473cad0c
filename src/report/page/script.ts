import { createHash } from 'node:crypto';
import { html } from './html.js';

/**
 * Selects a command when it gets the focus, and refreshes a page that has a status line. A reload would lose the focus
 * and the selection. So this replaces the content, puts the focus back, and waits while any text is selected.
 */
export const SCRIPT = html`<script>
addEventListener('focusin', ({ target }) => {
  if (target.matches('code')) getSelection().selectAllChildren(target);
  else if (target.matches('a:focus-visible')) getSelection().removeAllRanges();
});
const status = document.querySelector('[role=status]');
const say = (text) => { if (status.textContent !== text) status.textContent = text; };
const isSelecting = () => !getSelection().isCollapsed;
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  const next = new DOMParser().parseFromString(await response.text(), 'text/html');
  const content = next.querySelector('main');
  if (!content) throw new Error('not the page');
  if (isSelecting()) return say('Updates are paused while text is selected.');
  const focused = document.activeElement;
  const id = (element) => element.getAttribute('href') ?? element.textContent;
  const twins = () => [...document.querySelectorAll('main a, main code')].filter((each) => id(each) === id(focused));
  const index = twins().indexOf(focused);
  document.querySelector('main').replaceWith(content);
  document.title = next.title;
  if (index >= 0) (twins()[index] ?? twins()[0])?.focus({ preventScroll: true });
  say('');
}
const later = () => setTimeout(() => refresh().catch(() => say('rendergate does not answer, so this page is out of date.')).finally(later), 5000);
if (status) later();
</script>`;

const hash = createHash('sha256').update(SCRIPT.text.slice('<script>'.length, -'</script>'.length));

/** The pages load nothing, and run no script but that one. */
export const CONTENT_POLICY = `default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-${hash.digest('base64')}'`;
