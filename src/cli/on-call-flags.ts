/** The flags of `status`, `approve`, `pause` and `resume`. Names and meanings are permanent. */
import { isValidName, isValidNamespace } from '../domain/refs.js';
import type { LabelSelector } from '../domain/selectors.js';
import { parseDuration, parseTime } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import type { Arguments } from './arguments.js';
import { CONNECTION_FLAGS, FLAGS, flagsIn, optional, text, toggle, TRACE_FLAGS } from './flags.js';
import { OBJECT, SURVEY_FLAGS } from './trace-flags.js';

const needsValue = true;
const span = {
  placeholder: 'DURATION',
  expects: 'a duration such as 30m or 48h',
  needsValue,
  parse: (value: string) => parseDuration(value) || undefined,
};
const time = {
  placeholder: 'TIME',
  expects: 'an RFC 3339 time such as 2030-01-31T08:00:00Z',
  needsValue,
  parse: parseTime,
};
const planId = { ...text('ID', "a plan's id", (value) => /^[\w-]+$/.test(value)), needsValue };
const note = text('TEXT', 'up to 200 characters', ({ length }) => length <= 200);

const since = optional('since', span, 'list the forces of this last stretch of time');
const APPROVE = {
  cause: optional('cause', OBJECT, `approve the plans that ${OBJECT.expects} caused; * as NAME is a list`),
  includeHeld: toggle('include-held', 'with --cause, also approve plans that have a hold or are halted'),
  plan: optional('plan', planId, 'approve only if this is still the plan'),
  yes: { ...toggle('yes', 'do not ask'), short: 'y' },
  wait: toggle('wait', 'wait for the force, and exit 1 unless it repairs the release'),
};
const PAUSE = {
  reason: optional('reason', note, 'why, for the history'),
  for: optional('for', span, 'end the pause after this long'),
  until: optional('until', time, 'end the pause at this RFC 3339 time'),
};
export const ON_CALL_FLAGS = { since, ...APPROVE, ...PAUSE };

const { allNamespaces, namespace, selector } = SURVEY_FLAGS;
const SCOPE_FLAGS = [
  { ...allNamespaces, help: 'the releases of every namespace' },
  { ...namespace, help: 'the releases of this namespace' },
  { ...selector, help: 'only the releases with these labels' },
];

export const STATUS_FLAGS = [...SCOPE_FLAGS, since, FLAGS.output, ...CONNECTION_FLAGS];
export const APPROVE_FLAGS = [...SCOPE_FLAGS, ...flagsIn(APPROVE), SURVEY_FLAGS.diff, ...TRACE_FLAGS];
export const RESUME_FLAGS = [
  { ...allNamespaces, help: "every force, by way of the controller's own Namespace" },
  { ...namespace, help: 'the forces in this namespace' },
  { ...FLAGS.controllerNamespace, needsValue: true, help: 'for -A, if the controller cannot be found' },
  ...CONNECTION_FLAGS,
];
export const PAUSE_FLAGS = [...flagsIn(PAUSE), ...RESUME_FLAGS];

/** Releases: one, those of a namespace or, without a namespace, all. */
export interface ReleaseScope {
  readonly namespace?: string;
  readonly name?: string;
  readonly selector?: LabelSelector;
}

/** Undefined if the arguments name neither a release nor a namespace, and lack `-A`. */
export function releaseScopeOf({ get, positionals: [operand] }: Arguments): ReleaseScope | undefined {
  const [within, labels] = [get(namespace), get(selector)];
  if (get(allNamespaces)) {
    if (operand === undefined && within === undefined) return { selector: labels };
    throw new UsageError(
      `--all-namespaces and ${within ? '--namespace' : "a release's name"} exclude each other`,
    );
  }
  if (operand === undefined)
    return within === undefined ? undefined : { namespace: within, selector: labels };
  if (labels) throw new UsageError("a release's name and --selector exclude each other");
  if (within !== undefined && operand.includes('/'))
    throw new UsageError('NAMESPACE/NAME and --namespace exclude each other');
  const [first = '', name = '', ...rest] = within === undefined ? operand.split('/') : [within, operand];
  if (rest.length > 0 || !isValidNamespace(first) || !isValidName(name))
    throw new UsageError(`expected a HelmRelease as NAMESPACE/NAME, got ${JSON.stringify(operand)}`);
  return { namespace: first, name };
}
