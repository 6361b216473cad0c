/** A survey as GitHub's Markdown. Text that others wrote goes only into code, where nothing is a link, a mention or a tag. */
import { oneLine } from '../domain/text.js';
import { isApprovable } from '../domain/trace/harms.js';
import type { Status } from './model.js';
import { html } from './page/html.js';
import { PLAIN } from './screen.js';
import { isHeld, isInSync, isStale, worstFirst } from './standing.js';
import { gapsOf, headlineOf, outcomeOf } from './preview-text.js';
import { holdOf, idOf, planOf, totals } from './survey-text.js';
import type { Survey } from './survey.js';
import { planText } from './status-text.js';

/** GitHub refuses a comment of more than 65,536 characters. The rest is for headings, and for what says what was cut. */
const ROOM = 64_000;
const TABLE_ROOM = 16_000;
const LIST_ROOM = 12_000;
const GAPS_ROOM = 4000;
/** Below this, a part of a plan is of no use. */
const LEAST_PLAN = 1500;
const TABLE_HEAD = '| Release | Result | Hold | Changes |\n| --- | --- | --- | --- |';

export function markdownOf(survey: Survey, isPreview = false): string {
  const all = worstFirst(survey.releases).sort((a, b) => Number(isHeld(b)) - Number(isHeld(a)));
  const rows = fitting(all.map(tableRow), TABLE_ROOM);
  const holds = fitting(all.flatMap(holdItems), LIST_ROOM);
  const reasons = fitting(all.flatMap(reasonItems), LIST_ROOM);
  const gaps = fitting(
    gapsOf(survey).map((line) => `- ${code(line)}`),
    GAPS_ROOM,
  );
  const summary = [
    `### rendergate: ${isPreview ? headlineOf(survey) : all.length > 0 ? totals(all, PLAIN) : 'no release matches'}`,
    rows.text && `${TABLE_HEAD}\n${rows.text}`,
    holds.text && `#### Holds\n\n${holds.text}`,
    reasons.text && `#### Other findings\n\n${reasons.text}`,
    gaps.text && `#### Not checked\n\n${gaps.text}`,
  ];
  const planned = all.filter((report) => isStale(report) || report.holds.length > 0);
  const plans = foldedPlans(planned, ROOM - summary.join('').length);
  const cuts = Object.entries({
    'table rows left out': rows.leftOut,
    'holds left out': holds.leftOut,
    'other findings left out': reasons.leftOut + gaps.leftOut,
    'plans left out': plans.leftOut,
    'plans or diffs shortened': plans.shortened,
  }).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}` : []));
  const note =
    cuts.length > 0 && `**Cut to fit a comment** (${cuts.join(', ')}). Text and JSON output have it all.`;
  return `${[...summary, plans.text, note].filter(Boolean).join('\n\n')}\n`;
}

function tableRow(report: Status): string {
  const plan = isStale(report) ? code(planOf(report, 80)) : '';
  // Some parsers end a cell at an escaped bar that follows a backslash, so a space parts the two.
  const cells = [code(idOf(report)), outcomeOf(report), holdOf(report), plan].map((cell) =>
    cell.replaceAll('\\|', '\\ |').replaceAll('|', '\\|'),
  );
  return `| ${cells.join(' | ')} |`;
}

function holdItems(report: Status): string[] {
  const when = isInSync(report)
    ? ', if it were forced'
    : report.preview?.by === 'flux' && isApprovable(report.holds[0]?.code ?? 'WouldFail')
      ? ', and Flux would go ahead'
      : '';
  return report.holds.map((hold) => `- ${code(idOf(report))} **${hold.code}**${when}: ${code(hold.message)}`);
}

/** Warnings, and why a release is not in sync, unless the table or a hold has said so. */
function reasonItems(report: Status): string[] {
  const { reason, message, holds, preview } = report;
  const isSaid =
    isInSync(report) || (preview && isStale(report)) || holds.some((hold) => hold.code === reason);
  return [
    ...(isSaid ? [] : [`- ${code(idOf(report))} **${reason}**: ${code(message)}`]),
    ...(preview?.warnings ?? []).map(
      (warning) =>
        `- ${code(idOf(report))} **${warning.code}**, as at every upgrade of it: ${code(warning.message)}`,
    ),
  ];
}

interface Part {
  readonly text: string;
  readonly leftOut: number;
}

/** The first of the blocks, as many as fit. */
function fitting(blocks: readonly string[], room: number): Part {
  let used = 0;
  const kept = blocks.filter(({ length }) => (used += length + 1) <= room);
  return { text: kept.join('\n'), leftOut: blocks.length - kept.length };
}

/** Short plans stay whole, and the long ones share the rest of the room equally. */
function foldedPlans(reports: readonly Status[], room: number): Part & { readonly shortened: number } {
  const whole = reports.map((report) => ({ report, block: folded(report, Infinity) }));
  const sizes = whole.map(({ block }) => block.length + 1).sort((a, b) => a - b);
  let [left, count] = [room, sizes.length];
  for (const size of sizes) if (size <= left / count) [left, count] = [left - size, count - 1];
  const share = count === 0 ? Infinity : Math.max(LEAST_PLAN, Math.floor(left / count));
  const blocks = whole.map(({ report, block }) => {
    let [shorter, limit] = [block, share];
    while (shorter.length >= share && limit > 1) shorter = folded(report, (limit = Math.floor(limit * 0.9)));
    return shorter;
  });
  const part = fitting(blocks, room);
  const shown = blocks.slice(0, blocks.length - part.leftOut);
  return { ...part, shortened: shown.filter((block, index) => block !== whole[index]?.block).length };
}

/** The plan and the diff have at most `limit` characters together. */
function folded(report: Status, limit: number): string {
  const { diff = '' } = report;
  const plan = shortened(
    planText({ ...report, diff: undefined }, PLAIN),
    Math.max(limit / 2, limit - diff.length),
  );
  return [
    html`<details><summary><code>${oneLine(idOf(report), 320)}</code>: ${diff ? 'plan and diff' : 'plan'}</summary>`
      .text,
    fenced('text', plan),
    ...(diff ? [fenced('diff', shortened(diff, limit - plan.length))] : []),
    '</details>\n',
  ].join('\n\n');
}

function shortened(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const kept = text.slice(0, text.lastIndexOf('\n', limit) + 1);
  return `${kept}... cut here, with ${text.length - kept.length} more characters\n`;
}

function code(text: string): string {
  const line = oneLine(text);
  const ticks = ticksAround(line, 1);
  return line.includes('`') || line === '' ? `${ticks} ${line} ${ticks}` : ticks + line + ticks;
}

function fenced(language: string, text: string): string {
  const ticks = ticksAround(text, 3);
  return `${ticks}${language}\n${text.trimEnd()}\n${ticks}`;
}

/** More backticks than the text has in a row, so that it cannot end its own code. */
function ticksAround(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}
