/** The fields of an object, by their paths. */
import { field, isRecord } from './json.js';

export type Path = readonly (string | number)[];

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce<unknown>((at, step) => {
    if (typeof step === 'string') return field(at, step);
    return Array.isArray(at) ? at[step] : undefined;
  }, value);
}

/** A copy with another value at the path, or with none. Maps that the path leads through are made if need be. */
export function withValueAt(whole: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  if (typeof step === 'string') {
    const map = { ...(isRecord(whole) && whole), [step]: withValueAt(field(whole, step), rest, value) };
    return Object.fromEntries(Object.entries(map).filter(([, item]) => item !== undefined));
  }
  if (!Array.isArray(whole)) return whole;
  return whole.map((item: unknown, index) => (index === step ? withValueAt(item, rest, value) : item));
}

/** Whether one of the paths leads through the other. */
export function overlap(a: Path, b: Path): boolean {
  return a.every((step, index) => index >= b.length || step === b[index]);
}

export function asText(value: unknown): string {
  if (value === undefined) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** As in `spec.containers[0].env` or `data["tls.crt"]`. A key is the chart's text, so it is kept short and plain. */
export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    if (/^[\w-]{1,100}$/.test(step)) return `.${step}`;
    return `[${JSON.stringify(step.slice(0, 100).replace(/\p{C}/gu, '?'))}]`;
  });
  return steps.join('').replace(/^\./, '').slice(0, 300);
}

/** Whether a live value has all that a manifest gives. It may have defaults beside. */
export function contains(live: unknown, given: unknown): boolean {
  if (given === undefined || given === null) return true;
  if (isRecord(given))
    return Object.entries(given).every(([key, value]) => contains(field(live, key), value));
  if (!Array.isArray(given)) return asText(live) === asText(given);
  const items: readonly unknown[] = Array.isArray(live) ? live : [];
  return items.length === given.length && given.every((item, index) => contains(items[index], item));
}
