import { Cron } from 'croner';
import { parseDuration } from '../../domain/time.js';
import type { Gate } from '../../domain/verdicts.js';
import { SpecError, type WindowSpec } from './spec.js';

interface Window {
  readonly schedule: Cron;
  readonly durationMs: number;
}

/** Any schedule that ever fires does so after this. */
const LONG_AGO = new Date('2020-01-01T00:00:00Z');
const LONGEST_MS = 366 * 86_400_000;

/** Throws a SpecError. A duration is time that traces, so a change of the clocks does not alter it. */
export function compileWindows(specs: readonly WindowSpec[]): NonNullable<Gate['nextWindow']> {
  const windows = specs.map(windowOf);
  // Every waiting target asks at every step, and a schedule in a time zone is slow to read.
  let known = { from: Infinity, until: -Infinity, open: false };
  return (now) => {
    if (now < known.from || now >= known.until) {
      const spans = windows.map(({ schedule, durationMs }) => {
        const start = schedule.nextRun(new Date(now - durationMs))?.getTime() ?? now + LONGEST_MS;
        return { start, end: start + durationMs };
      });
      const open = spans.find(({ start }) => start <= now);
      const until = open?.end ?? Math.min(...spans.map(({ start }) => start));
      known = { from: now, until, open: open !== undefined };
    }
    return known.open ? undefined : known.until;
  };
}

function windowOf({ schedule, duration, timeZone }: WindowSpec, index: number): Window {
  const invalid = (field: keyof WindowSpec, message: string): SpecError =>
    new SpecError(['windows', index, field], message);

  const durationMs = parseDuration(duration.trim()) ?? 0;
  if (durationMs < 1000 || durationMs > LONGEST_MS)
    throw invalid('duration', 'must be a duration from 1s to 8784h, such as 90m or 2h');
  if (timeZone !== undefined && !isTimeZone(timeZone))
    throw invalid('timeZone', 'is not an IANA time zone such as Europe/Berlin');
  const cron = cronOf(schedule.trim(), timeZone);
  if (cron === undefined)
    throw invalid('schedule', 'is not a cron schedule of five fields, such as "0 22 * * mon-fri"');
  if (cron.nextRun(LONG_AGO) === null) throw invalid('schedule', 'matches no date');
  return { schedule: cron, durationMs };
}

function cronOf(schedule: string, timezone: string | undefined): Cron | undefined {
  // The library would take a text with a colon for a single date.
  if (schedule.includes(':')) return undefined;
  const zone = timezone === undefined ? { utcOffset: 0 } : { timezone };
  try {
    return new Cron(schedule, { ...zone, mode: '5-part', sloppyRanges: true, fixedTimeRule: 'no-wildcard' });
  } catch {
    return undefined;
  }
}

function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return true;
  } catch {
    return false;
  }
}
