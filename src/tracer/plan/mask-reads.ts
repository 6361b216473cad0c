/** Outside the plan, too, a name may come from a Secret: that of a lookup, or of an object that an upgrade wrote unplanned. */
import type { Ref } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Deviation } from '../../domain/trace/finding.js';
import type { Lookup } from '../render/answers.js';
import type { Context } from '../request.js';
import type { Subject } from '../upgrade/subject.js';
import { nameMask } from './mask-names.js';

export async function shownLookups(subject: Subject, context: Context): Promise<Lookup[]> {
  const { lookups } = subject.answers;
  const names = lookups.flatMap(({ query }) => query.name ?? []);
  // If it cannot be found out what is secret, no name is shown.
  const mask = await nameMask(names, subject, context).catch((error: unknown) => {
    if (error instanceof TraceFailure) return () => '*';
    throw error;
  });
  return lookups.map((lookup) => {
    const { name } = lookup.query;
    return name === undefined || mask(name) === name ? lookup : { ...lookup, shownName: mask(name) };
  });
}

export async function withObjectsMasked(
  deviation: Deviation,
  subject: Subject,
  context: Context,
): Promise<Deviation> {
  const mask = await nameMask(
    deviation.objects.map(({ name }) => name),
    subject,
    context,
  );
  return { ...deviation, objects: deviation.objects.map((ref): Ref => ({ ...ref, name: mask(ref.name) })) };
}
