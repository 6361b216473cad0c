import { kindId, type Ref } from './refs.js';

/** Makes text that others wrote fit for one line of a terminal, a log or an Event. */
export function oneLine(text: string, length = 1000): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\u2028\u2029]+/gu, ' ');
  return line.length > length ? `${line.slice(0, length - 1)}…` : line;
}

/** Quotes a word of a command that a person will paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w][\w.:=/@-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** kustomize-controller removes fields that kubectl's own field managers set on an object that it applies. */
const FIELD_MANAGER = '--field-manager=flux-client-side-apply';

/** A kubectl command on one object. What it writes survives Flux. */
export function kubectl(
  verb: 'annotate' | 'label' | 'describe',
  ref: Ref,
  ...rest: readonly string[]
): string {
  const namespace = ref.namespace === undefined ? '' : ` -n ${shellWord(ref.namespace)}`;
  return [
    `kubectl${namespace}`,
    verb,
    shellWord(kindId(ref).toLowerCase()),
    shellWord(ref.name),
    ...(verb === 'describe' ? [] : [FIELD_MANAGER]),
    ...rest,
  ].join(' ');
}
