/** What needs a person, across all gates, grouped by its cause. */
import { firstFew } from '../../domain/first-few.js';
import { groupBy } from '../../domain/group-by.js';
import { isWarmUp } from '../../domain/reasons.js';
import { compareRefs } from '../../domain/refs.js';
import { annotationErrors, describePause, factsOf, haltAdvice } from '../facts.js';
import type { GateStatus, TargetStatus } from '../model.js';
import { pausesIn } from '../pauses.js';
import { html, link, type Content, type Markup } from './html.js';
import { badge, badges, factList, row, targetLink } from './layout.js';

const MAX_GROUPS = 20;
const MAX_TARGETS = 3;
const BRIEF = ['not ready', 'last force', 'next attempt', 'paused'];

interface Concern {
  /** Its place on the page. */
  readonly rank: number;
  readonly word: string;
  /** Targets with the same title form a group. */
  readonly title: string;
  readonly advice?: string;
}

export function concernOf(status: TargetStatus): Concern | undefined {
  const { standing, reason, plan, lastForce, haltedBy, mismatch } = status;
  const because = plan ? plan.causes.join(', ') : reason;
  if (standing === 'failed') {
    if (!lastForce?.leftFailing) return { rank: 0, word: 'failed', title: 'Failed in Flux' };
    const title = `Failed after a force${lastForce.because ? `, sent because ${lastForce.because}` : ''}`;
    const advice =
      'If an input is at fault, correct it, and rendergate tries again. Forcing the same input is likely to fail again.';
    return { rank: 0, word: 'failed', title, advice };
  }
  if (haltedBy !== undefined) {
    const advice = `To fix it, ${haltAdvice(haltedBy)}`;
    return { rank: 1, word: 'held', title: `The rollout of ${haltedBy} has halted`, advice };
  }
  if (reason === 'AwaitingApproval') return { rank: 3, word: 'held', title: `Awaiting approval: ${because}` };
  if (standing === 'held') return { rank: 2, word: 'held', title: `Held: ${because}` };
  if (mismatch) return { rank: 4, word: 'warning', title: 'A force did not go as planned' };
  if (standing === 'unknown' && !isWarmUp(reason))
    return { rank: 5, word: 'unknown', title: `Cannot be evaluated: ${reason}` };
  return annotationErrors(status).length > 0
    ? { rank: 6, word: 'warning', title: 'An annotation is not understood' }
    : undefined;
}

/** One box for each broken gate, each group of targets and each pause. */
export function concernBoxes(gates: readonly GateStatus[], now: number): Markup[] {
  const concerned = gates.flatMap(({ targets }) =>
    targets.flatMap((status) => {
      const concern = concernOf(status);
      return concern ? { ...concern, status } : [];
    }),
  );
  const sorted = concerned.sort((a, b) => a.rank - b.rank || compareRefs(a.status, b.status));
  // Each kind has its own limit, so that many failures hide no hold.
  const groups = [...groupBy(sorted, ({ rank }) => rank).values()].flatMap((kind) =>
    few([...groupBy(kind, ({ title }) => title).values()], kind[0]?.status.standing ?? '', (group) =>
      groupBox(group, now),
    ),
  );
  const broken = gates.flatMap(({ name, problem }) =>
    problem && !isWarmUp(problem.reason)
      ? box(
          'failed',
          `Gate ${name} is not working`,
          factList([['why', [`${problem.reason}: ${problem.message}`]]]),
        )
      : [],
  );
  const widestFirst = pausesIn(gates).sort(
    (a, b) => Number(!a.invalid) - Number(!b.invalid) || b.targets - a.targets,
  );
  const pauses = few(widestFirst, 'paused', (pause) =>
    box(
      'paused',
      [`${pause.on} is paused `, count(pause.targets, { q: `paused ${pause.on}` })],
      factList([
        ['paused', [describePause(pause)]],
        ['resume', [pause.resume]],
      ]),
    ),
  );
  return [...broken, ...groups, ...pauses];
}

function few<Item>(items: readonly Item[], q: string, show: (item: Item) => Markup): Markup[] {
  const more = firstFew(items, MAX_GROUPS, () => '').slice(MAX_GROUPS);
  return [...items.slice(0, MAX_GROUPS).map(show), ...more.map((text) => html`<p>${link({ q }, text)}</p>`)];
}

function groupBox(group: readonly (Concern & { readonly status: TargetStatus })[], now: number): Markup {
  const { word = '', title = '', advice } = group[0] ?? {};
  // Where the advice is to fix something else, the targets' own commands would only mislead.
  const rows = group
    .slice(0, MAX_TARGETS)
    .map(({ status }) =>
      row(badges(status), [
        targetLink(status),
        factList(factsOf(status, now).filter(([label]) => !advice || BRIEF.includes(label))),
      ]),
    );
  return box(
    word,
    [`${title} `, count(group.length, { concern: title })],
    html`${advice ? html`<p>${advice}</p>` : []}<table>${rows}</table>`,
  );
}

function count(targets: number, query: Readonly<Record<string, string>>): Markup {
  return html`<small>${link(query, targets === 1 ? '1 target' : `all ${targets} targets`)}</small>`;
}

function box(word: string, title: Content, body: Content): Markup {
  return html`<section><h3>${badge(word)} ${title}</h3>${body}</section>`;
}
