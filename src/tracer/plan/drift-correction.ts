/** With drift detection enabled, Flux answers a force by correcting drift from the stored manifest, and does not upgrade. */
import { runsToCompletion } from '../../domain/inventory.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { Forecast } from '../../domain/trace/plan.js';
import { recreationOf } from '../harms/data.js';
import { deletedDriftOf } from '../upgrade/drift.js';
import { effectsOn } from '../upgrade/effects.js';
import type { Subject } from '../upgrade/subject.js';
import { renderedForecast } from './forecast.js';

/** The plan of a force that would only have Flux restore deleted objects, if it would. */
export async function correctionOf(subject: Subject): Promise<Forecast | undefined> {
  const deleted = deletedDriftOf(subject);
  if (!subject.correctsDrift || deleted.every(({ ref }) => runsToCompletion(ref))) return undefined;
  const effects = deleted.flatMap((stored) =>
    effectsOn({ ref: stored.ref, stored, next: stored, due: [] }, subject.absent),
  );
  const terminating = await subject.terminating([
    ...new Set(deleted.flatMap(({ ref }) => ref.namespace ?? [])),
  ]);
  const harms = [
    ...terminating.map((object): Harm => ({ code: 'ObjectTerminating', object })),
    ...(await Promise.all(deleted.map((object) => recreationOf(object, subject)))),
  ];
  const notes = [
    'driftDetection: Flux restores these objects as they were stored, and does not upgrade; a changed input needs a second force',
  ];
  return { ...renderedForecast(subject, effects, new Map(), harms), notes, isDriftCorrection: true };
}
