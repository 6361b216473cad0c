/** The words of `trace -f`: what would happen to each release, and what could not be judged. */
import { groupBy } from '../domain/group-by.js';
import { oneLine } from '../domain/text.js';
import { isApprovable } from '../domain/trace/harms.js';
import type { Status } from './model.js';
import type { Screen } from './screen.js';
import { isHeld, isStale } from './standing.js';
import { idOf } from './survey-text.js';
import type { Survey } from './survey.js';
import { textOf } from './status-text.js';

const [UNCHANGED, NOT_JUDGED] = ['no change', 'not judged'];

export function previewText(survey: Survey, screen: Screen): string {
  const ending = [...gapsOf(survey), `With the file applied: ${headlineOf(survey)}`];
  return [
    ...survey.releases.map((report) => textOf(report, screen)),
    ending.map((line) => `${oneLine(line)}\n`).join(''),
  ].join('\n');
}

/** A noun for what the file would bring about. Outside a preview, the release's state. */
export function outcomeOf(report: Status): string {
  const { preview, standing, holds } = report;
  if (preview === undefined) return standing;
  if (!isStale(report)) return standing === 'in sync' ? UNCHANGED : NOT_JUDGED;
  if (preview.by === 'rendergate') return report.traced === false ? 'stale release' : 'rendergate force';
  const fails = holds.some(({ code }) => code !== 'WouldUninstall' && !isApprovable(code));
  return `${preview.suspended ? 'suspended ' : fails ? 'failing ' : ''}${preview.action ?? 'upgrade'}`;
}

/** As in `2 upgrades, 1 install; 1 held; 1 may be affected`. */
export function headlineOf({ releases, untraced = [], notes = [] }: Survey): string {
  const outcomes = groupBy(releases, outcomeOf);
  const actions = [...outcomes]
    .filter(([word]) => word !== UNCHANGED && word !== NOT_JUDGED)
    .map(([word, { length }]) => `${length} ${word}${length > 1 ? 's' : ''}`);
  const counts = Object.entries({
    held: releases.filter(isHeld).length,
    'could not be judged': outcomes.get(NOT_JUDGED)?.length ?? 0,
    'may be affected': untraced.length,
  }).flatMap(([words, count]) => (count > 0 ? `${count} ${words}` : []));
  const headline = [actions.join(', '), ...counts].filter(Boolean).join('; ');
  if (notes.length > 0) return `${headline || 'no change found'}; not everything was checked`;
  return headline || 'no release is affected';
}

/** What could not be taken into account. Releases with the same cause share a line. */
export function gapsOf({ untraced = [], notes = [] }: Survey): string[] {
  const causes = [...groupBy(untraced, ({ message }) => message)];
  return [...causes.map(([why, same]) => `${same.map(idOf).join(', ')} may be affected: ${why}`), ...notes];
}
