/** The status page: a list of the targets, and for each the text that `rendergate status` prints. */
import { groupBy } from '../../domain/group-by.js';
import { STANDINGS } from '../../domain/reasons.js';
import { compareRefs, describeRef, refId } from '../../domain/refs.js';
import { describeGate, overallStanding } from '../check-text.js';
import type { GateStatus, PauseReport, Status } from '../model.js';
import { PLAIN } from '../screen.js';
import { countStandings, worstFirst, worstOf } from '../standing.js';
import { describePause, nextSteps, remarksOn, textOf, verdictLine, type Line } from '../status-text.js';
import { html, link, type Content, type Markup } from './html.js';
import { badges, frame } from './layout.js';

export interface PageContent {
  /** The version, and what this replica is doing. */
  readonly about: string;
  /** Unset on a standby, which knows nothing. */
  readonly gates?: readonly GateStatus[];
  /** Whether every target has been evaluated once. */
  readonly isWarm: boolean;
  readonly pauses: readonly PauseReport[];
  /** Adds the lookups and the history, which only one target's page shows. */
  readonly withDetails: (status: Status) => Status;
}

const MAX_ROWS = 200;

/** The query picks one `target`, or narrows the list to a `gate` and to the words of `q`. */
export function statusPage(content: PageContent, query: URLSearchParams): { status: number; body: string } {
  const { about, gates: all, withDetails } = content;
  const page = (
    status: number,
    title: string,
    words: readonly string[],
    body: Content,
  ): { status: number; body: string } => ({
    status,
    body: frame(title, words, about, body),
  });
  if (all === undefined)
    return page(query.size > 0 ? 503 : 200, 'rendergate', [], 'Only the leader knows the targets.');
  const [target, gate] = [query.get('target'), query.get('gate')];
  const gates = all.filter(({ name }) => name === (gate ?? name));
  if (gate !== null && gates.length === 0) return page(404, 'No such gate', [], `There is no gate ${gate}.`);
  if (target === null) {
    const isPaused = content.pauses.length > 0;
    const words = [content.isWarm ? overallStanding(gates) : 'starting', ...(isPaused ? ['paused'] : [])];
    return page(200, 'rendergate', words, overview(content, gates, query));
  }

  const statuses = worstFirst(
    gates.flatMap(({ targets }) => targets.filter((each) => refId(each) === target)),
  );
  const worst = worstOf(statuses);
  if (worst === undefined) return page(404, 'No such target', [], `No gate has the target ${target}.`);
  const texts = statuses.map((status) => textOf(withDetails(status), PLAIN).split(/(?<=\n)/));
  return page(
    200,
    describeRef(worst),
    wordsOf(worst),
    texts.map((text) => html`<pre>${text.map((line) => html`<span>${marked(line, statuses)}</span>`)}</pre>`),
  );
}

function overview(
  { isWarm, pauses }: PageContent,
  gates: readonly GateStatus[],
  query: URLSearchParams,
): Content {
  const [q, gate] = [query.get('q') ?? '', query.get('gate')];
  const byTarget = groupBy(
    gates.flatMap(({ targets }) => targets),
    refId,
  );
  const targets = [...byTarget.values()].flatMap((statuses) => worstOf(statuses) ?? []);
  const words = [...new Set(q.toLowerCase().match(/in sync|\S+/g))];
  const matches = targets.filter((status) => words.every((word) => hasWord(status, word)));
  // Of those that are in sync, the ones with a remark come first.
  const isPlain = (status: Status): number => Number(remarksOn(status).length === 0);
  const shown = worstFirst(matches.sort((a, b) => isPlain(a) - isPlain(b) || compareRefs(a, b))).slice(
    0,
    MAX_ROWS,
  );
  const counts = countStandings(targets).map(([word, count]) => [
    link({ ...(gate && { gate }), q: word }, `${count} ${word}`),
    ' ',
  ]);
  return html`<p>${isWarm ? [] : 'rendergate is still reading the cluster, so this page is incomplete.'}</p>
<div>${pauses.length > 0 ? html`<h2>Pauses</h2><ul>${pauses.slice(0, MAX_ROWS).map((pause) => html`<li><p>Paused ${describePause(pause)}</p><p>To resume: <code>${pause.resume}</code></p></li>`)}</ul>` : []}</div>
<h2>Gates</h2><div>${gates.length === 0 ? 'None. Create a ClusterGate, or run with --cozystack.' : gates.map((each) => html`<p>${link({ gate: each.name }, each.name)}: ${describeGate(each)}</p>`)}</div>
<h2>Targets</h2><nav>${counts}</nav>
<form role="search">${gate ? html`<input type="hidden" name="gate" value="${gate}">` : []}<input type="search" name="q" value="${q}" aria-label="Filter" placeholder="Name, state or reason"><button>Filter</button></form>
<ul>${shown.map(targetRow)}</ul><p>${matches.length > MAX_ROWS ? `and ${matches.length - MAX_ROWS} more; use the filter` : matches.length === 0 ? 'No target matches.' : []}</p>`;
}

/** The name of a state matches only that state, although other targets' messages have it too. */
function hasWord(status: Status, word: string): boolean {
  if ([...STANDINGS, 'paused'].includes(word)) return wordsOf(status).includes(word);
  return [describeRef(status), status.cluster, status.reason, status.message]
    .join('\n')
    .toLowerCase()
    .includes(word);
}

function wordsOf({ standing, pauses }: Status): string[] {
  return pauses ? [standing, 'paused'] : [standing];
}

function targetRow(status: Status): Markup {
  const verdict: Line[] = status.standing === 'in sync' ? [] : [verdictLine(status)];
  const lines = [...verdict, ...remarksOn(status), ...nextSteps(status)].map((line) =>
    line ? html`<p>${marked(line, [status])}</p>` : [],
  );
  return html`<li>${badges(wordsOf(status))}${link({ target: refId(status) }, describeRef(status))}${lines}</li>`;
}

/** Makes the command at the end of a line selectable with one click. */
function marked(line: string, statuses: readonly Status[]): Content {
  const command = statuses.find(
    (each) => each.command && line.trimEnd().endsWith(`: ${each.command}`),
  )?.command;
  if (command === undefined) return line;
  const at = line.lastIndexOf(command);
  return html`${line.slice(0, at)}<code>${command}</code>${line.slice(at + command.length)}`;
}
