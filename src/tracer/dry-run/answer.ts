import { arrayAt, stringAt } from '../../domain/json.js';

/** The server's own words can quote any value, so only a class and the paths of fields are kept. */
export interface Refusal {
  readonly reason: string;
  readonly fields: readonly string[];
}

export type ApplyAnswer =
  | { readonly type: 'refused'; readonly refusal: Refusal }
  /** `too-early`: it needs something that the same upgrade creates first. */
  | {
      readonly type:
        'applied' | 'too-early' | 'unsupported' | 'not-permitted' | 'cannot-impersonate' | 'try-again';
    };

/** Only a server-side apply refuses these. */
export const DUPLICATES = 'a list has two items with one key';
/** Helm's own patch gets only a warning for this, and the field is dropped. */
export const UNKNOWN_FIELD = 'its schema has no such field';

/** RBAC, admission and the schema check share their status codes, so only the text tells them apart. */
const CLASSES: readonly (readonly [RegExp, string])[] = [
  [/^admission webhook "[^"]*" denied/, 'an admission webhook denies it'],
  [/ValidatingAdmissionPolicy '/, 'an admission policy denies it'],
  [/is forbidden: (exceeded|failed) quota/, 'it exceeds a quota'],
  [/is forbidden: violates PodSecurity/, 'it violates the pod security standard'],
  [/^namespaces "[^"]*" not found/, 'its namespace does not exist'],
];
const NOT_PERMITTED =
  /^[^:]*(:[^ ][^:]*)* is forbidden: (User "[^"]*" cannot (patch|create) |user "[^"]*" \(groups=.*is attempting to grant)/s;
const AGAINST_SCHEMA = /^failed to create typed patch object \([^)]*\): (errors:\s+)?(\.[^:\s]*)?/;

/** What the API server's answer to a dry run means for the upgrade. */
export function readAnswer(status: number, body: unknown, awaited: readonly string[]): ApplyAnswer {
  if (status < 300) return { type: 'applied' };
  const message = (stringAt(body, 'message') ?? '').slice(0, 4096);
  const schema = AGAINST_SCHEMA.exec(message);
  if (schema) return refused(schemaFault(message), [schema[2]?.slice(1)]);
  if (status >= 500 || [401, 408, 409, 429].includes(status)) return { type: 'try-again' };
  if (status === 403 && /User "[^"]*" cannot impersonate/.test(message))
    return { type: 'cannot-impersonate' };
  if (status === 403 && NOT_PERMITTED.test(message)) return { type: 'not-permitted' };
  if (status === 400 && message.endsWith('does not support dry run')) return { type: 'unsupported' };
  const lacks = (name: string): boolean =>
    message.includes(`"${name}" not found`) || message.includes(` ${name} was found`);
  if (awaited.some(lacks)) return { type: 'too-early' };

  const reason =
    CLASSES.find(([pattern]) => pattern.test(message))?.[1] ??
    stringAt(body, 'reason')?.match(/^[A-Za-z]{1,40}$/)?.[0] ??
    `status ${status}`;
  return refused(
    reason,
    arrayAt(body, 'details', 'causes').map((cause) => stringAt(cause, 'field')),
  );
}

/** The message has one fault on each line. The one that also fails Helm's own patch comes first. */
function schemaFault(message: string): string {
  const faults = message.split('\n').filter((line) => !line.endsWith('errors:'));
  const others = faults.filter((fault) => !fault.includes('duplicate entries'));
  if (others.length === 0) return DUPLICATES;
  return others.every((fault) => fault.endsWith('field not declared in schema'))
    ? UNKNOWN_FIELD
    : 'it does not fit its schema';
}

/** A key in brackets may be a value, as in `env[name="…"]`, so a path ends before the first that is no index. */
function refused(reason: string, fields: readonly (string | undefined)[]): ApplyAnswer {
  const paths = fields.flatMap((path) => path?.match(/^[A-Za-z](?:[\w.-]|\[\d{1,5}]){0,200}/) ?? []);
  return { type: 'refused', refusal: { reason, fields: [...new Set(paths)] } };
}
