/** Who has set a pause or an approval. The command writes it beside that annotation, so it is self-reported. */
import { parseJson, stringAt } from './json.js';
import type { KubeObject } from './objects.js';
import { oneLine } from './text.js';
import { formatTime, parseTime } from './time.js';

export interface Signature {
  readonly time: string;
  readonly user?: string;
  readonly reason?: string;
}

export function signatureKey(annotation: string): string {
  return `${annotation}-by`;
}

/** A signature names the value that it is for, so it does not count for one that someone has set with kubectl since. */
export function signatureOn(object: KubeObject | undefined, annotation: string): Signature | undefined {
  const annotations = object?.metadata.annotations;
  const json = parseJson(stringAt(annotations, signatureKey(annotation)) ?? 'null');
  const time = parseTime(stringAt(json, 'time'));
  if (time === undefined || stringAt(json, 'value') !== stringAt(annotations, annotation)) return undefined;
  const [user, reason] = ['user', 'reason'].map(
    (key) => oneLine(stringAt(json, key) ?? '', 253) || undefined,
  );
  return { time: formatTime(time), user, reason };
}
