import type { PageContent, Reply } from './content.js';
import { html } from './html.js';
import { frame } from './layout.js';
import { overviewPage } from './overview.js';
import { MAX_FILTER_LENGTH, targetListPage } from './target-list.js';
import { targetPage } from './target.js';

const HTML = 'text/html; charset=utf-8';

/** The query picks the page: one `target`, a list for `q`, `gate`, `lookup` or `concern`, and otherwise the overview. */
export function statusPage(content: PageContent, query: URLSearchParams): Reply {
  const page = (body: string): Reply => ({ type: HTML, body });
  const refusal = (status: number, title: string, why: string): Reply => ({
    ...page(frame(content, { title, heading: title, body: html`<div>${why}</div>` })),
    status,
  });
  const [target, q, gate, lookup, group, cluster, concern] = [
    'target',
    'q',
    'gate',
    'lookup',
    'group',
    'cluster',
    'concern',
  ].map((key) => query.get(key) ?? undefined);
  if ((target ?? q ?? gate ?? lookup ?? concern) === undefined) return page(overviewPage(content));
  if (content.gates === undefined)
    return refusal(503, 'Not the leader', 'Only the leader knows the targets.');
  if (target !== undefined) {
    const body = targetPage(content, target);
    return body === undefined
      ? refusal(404, 'No such target', `No gate has the target ${target}.`)
      : page(body);
  }
  if (gate !== undefined && !content.gates.some(({ name }) => name === gate))
    return refusal(404, 'No such gate', `There is no gate ${gate}.`);
  if (q !== undefined && q.length > MAX_FILTER_LENGTH)
    return refusal(400, 'Bad filter', `A filter has at most ${MAX_FILTER_LENGTH} characters.`);
  const number = query.get('page') ?? '1';
  if (!/^[1-9]\d*$/.test(number)) return refusal(400, 'Bad page', 'A page is a whole number, from 1.');
  return page(
    targetListPage(content, { q: q ?? '', gate, lookup, group, cluster, concern, page: Number(number) }),
  );
}
