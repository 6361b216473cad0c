/** The shape of a ClusterGate's spec. The CRD states the same rules, and a test keeps the two in step. */
import * as z from 'zod/mini';
import { parseDuration } from '../../domain/time.js';
import { DISRUPTIONS, PERMITS } from '../../domain/trace/harms.js';
import { DEFAULT_POLICY, type TracePolicy } from '../../domain/trace/policy.js';
import { HELM_RELEASE, isValidKind, isValidName, isValidNamespace } from '../../domain/refs.js';
import { SECRET, sameKind, type Kind } from '../../domain/refs.js';
import { isValidRequirement, requirementsOf } from '../../domain/selectors.js';
import { MODES } from '../../domain/verdicts.js';
import { LIMITS } from './limits.js';

export type SpecPath = readonly (string | number)[];

/** What is wrong with a spec. `path` starts inside it, and the message does not repeat it. */
export class SpecError extends Error {
  constructor(
    readonly path: SpecPath,
    message: string,
  ) {
    super(message);
  }
}

export const ALL_NAMESPACES = '*';

function rule<T>(isValid: (value: T) => boolean, error: string, at?: string): z.core.$ZodCheck<T> {
  return z.refine(isValid, { error, path: at === undefined ? [] : [at], abort: true });
}

function text(isValid: (value: string) => boolean, error: string): z.ZodMiniOptional<z.ZodMiniString> {
  return z.optional(z.string().check(rule(isValid, error)));
}

function mapOf<T extends z.ZodMiniType>(values: T, most: number): z.ZodMiniRecord<z.ZodMiniString, T> {
  const fits = (map: object): boolean => Object.keys(map).length <= most;
  return z.record(z.string(), values).check(rule(fits, `has more than ${most} entries`));
}

const count = (...fields: readonly unknown[]): number => fields.filter((set) => set !== undefined).length;

const expression = z.optional(z.string().check(z.minLength(1), z.maxLength(LIMITS.expressionLength)));
const apiGroup = text(
  (group) => isValidKind({ ...SECRET, apiGroup: group }),
  'is not a valid API group (omit the version)',
);
const kind = text((word) => isValidKind({ ...SECRET, kind: word }), 'is not a valid kind');
const name = text(isValidName, 'is not a valid object name');
const namespace = text(isValidNamespace, 'is not a valid namespace name');

const requirement = z.strictObject({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: z.optional(z.array(z.string()).check(z.maxLength(LIMITS.valuesPerTerm))),
});

const selector = z
  .strictObject({
    matchLabels: z.optional(mapOf(z.string(), LIMITS.selectorTerms)),
    matchExpressions: z.optional(z.array(requirement).check(z.maxLength(LIMITS.selectorTerms))),
  })
  .check(
    rule(
      (labels) => requirementsOf(labels).every(isValidRequirement),
      'needs valid label keys and values, and values with In and NotIn only',
    ),
  );

/** `NotIn` and `DoesNotExist` alone would match nearly every Secret. */
function narrowsSecrets(of: Kind, labels: z.infer<typeof selector> = {}): boolean {
  return (
    !sameKind(of, SECRET) ||
    requirementsOf(labels).some(({ operator }) => operator === 'In' || operator === 'Exists')
  );
}

const WHOLESALE = 'must require a label, because a gate may not watch all Secrets';

export function targetKind(target: Partial<Kind>): Kind {
  const { kind = HELM_RELEASE.kind } = target;
  return { apiGroup: target.apiGroup ?? (kind === HELM_RELEASE.kind ? HELM_RELEASE.apiGroup : ''), kind };
}

export function entryKind({ apiGroup = '', kind = '' }: Partial<Kind>): Kind {
  return { apiGroup, kind };
}

const target = z
  .strictObject({ apiGroup, kind, namespace, name, selector: z.optional(selector), where: expression })
  .check(
    rule(
      (it) => (it.name === undefined) === count(it.selector, it.where) > 0,
      'needs either name, or selector and/or where',
    ),
    rule(
      (it) => it.kind !== undefined || sameKind(targetKind(it), HELM_RELEASE),
      'is required with apiGroup',
      'kind',
    ),
    rule(
      (it) => it.name === undefined || it.namespace !== undefined || !sameKind(targetKind(it), HELM_RELEASE),
      'is required with the name of a HelmRelease',
      'namespace',
    ),
    rule((it) => it.name !== undefined || narrowsSecrets(targetKind(it), it.selector), WHOLESALE, 'selector'),
  );

const dataKey = z.string().check(z.regex(/^[-.\w]{1,253}$/, 'is not a valid data key'));

const entry = z
  .strictObject({
    apiGroup,
    kind,
    namespace: text((it) => it === ALL_NAMESPACES || isValidNamespace(it), 'is not a valid namespace name'),
    name,
    cluster: z.optional(z.enum(['Hub'])),
    from: expression,
    selector: z.optional(selector),
    keys: z.optional(z.array(dataKey).check(z.minLength(1), z.maxLength(LIMITS.keysPerEntry))),
    where: expression,
  })
  .check(
    rule(
      (it) => count(it.name, it.from, it.selector) === 1,
      'needs exactly one of name, from and, in given, selector',
    ),
    rule(
      (it) => it.from === undefined || count(it.apiGroup, it.kind, it.namespace) === 0,
      'takes no apiGroup, kind or namespace beside from: the expression gives them',
    ),
    rule((it) => it.from !== undefined || it.kind !== undefined, 'is required', 'kind'),
    rule(
      (it) => it.namespace !== ALL_NAMESPACES || it.selector !== undefined,
      'can be "*" only with a selector',
      'namespace',
    ),
    rule(
      (it) => it.selector === undefined || narrowsSecrets(entryKind(it), it.selector),
      WHOLESALE,
      'selector',
    ),
  );

const expected = entry.check(rule((it) => it.selector === undefined, 'is for given only', 'selector'));

const given = mapOf(entry, LIMITS.givenEntries).check(
  rule(
    (inputs) => Object.keys(inputs).every((key) => /^[A-Za-z][-\w]{0,62}$/.test(key)),
    'needs names of at most 63 letters, digits, "_" and "-" that start with a letter',
  ),
);

const dataKind = z
  .strictObject({ apiGroup, kind })
  .check(rule((it) => it.kind !== undefined, 'is required', 'kind'));

const duration = text((it) => parseDuration(it) !== undefined, 'is not a duration such as 90s or 5m');

const trace = z.strictObject({
  allow: z._default(z.array(z.enum(PERMITS)).check(z.minLength(1), z.maxLength(LIMITS.allowWords)), [
    ...DEFAULT_POLICY.allow,
  ]),
  deny: z.optional(z.array(z.enum(DISRUPTIONS)).check(z.maxLength(DISRUPTIONS.length))),
  dataKinds: z.optional(z.array(dataKind).check(z.maxLength(LIMITS.dataKinds))),
  settle: duration,
  soak: duration,
  minReady: duration,
});

export function tracePolicyOf({
  allow,
  deny = [],
  dataKinds = [],
  settle = '',
  soak = '',
}: z.infer<typeof trace>): TracePolicy {
  return {
    allow,
    deny,
    dataKinds: dataKinds.map(entryKind),
    settleMs: parseDuration(settle) ?? DEFAULT_POLICY.settleMs,
    soakMs: parseDuration(soak),
  };
}

const windowField = z.string().check(z.maxLength(LIMITS.windowFieldLength));
const window = z.strictObject({
  schedule: windowField,
  duration: windowField,
  timeZone: z.optional(windowField),
});

const spec = z
  .strictObject({
    target,
    given: z._default(given, {}),
    when: expression,
    expect: z.optional(z.array(expected).check(z.minLength(1), z.maxLength(LIMITS.expectEntries))),
    trace: z.optional(trace),
    mode: z._default(z.enum(MODES), 'Force'),
    windows: z.optional(z.array(window).check(z.maxLength(LIMITS.windows))),
  })
  .check(
    rule((it) => count(it.expect, it.trace) > 0, 'needs expect, trace or both'),
    rule(
      (it) => it.trace === undefined || sameKind(targetKind(it.target), HELM_RELEASE),
      'is for HelmReleases only',
      'trace',
    ),
    rule((it) => it.mode !== 'Approve' || it.trace !== undefined, 'can be Approve only with trace', 'mode'),
  );

export type Spec = z.infer<typeof spec>;
export type WindowSpec = z.infer<typeof window>;
export type EntrySpec = z.infer<typeof entry>;

/** Throws a SpecError. */
export function parseSpec(input: unknown): Spec {
  const result = spec.safeParse(input, { error: describeIssue });
  if (result.success) return result.data;
  // A mistyped field explains the complaints that follow from its absence.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  const path = [
    ...(issue?.path ?? []),
    ...(issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []),
  ];
  throw new SpecError(
    path.map((step) => (typeof step === 'number' ? step : String(step))),
    issue?.message ?? 'is invalid',
  );
}

const TYPE_NAMES: Readonly<Record<string, string>> = { array: 'list', object: 'map', record: 'map' };

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined
        ? 'is required'
        : `must be a ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of ${issue.values.join(', ')}`;
    case 'too_small':
      return 'must not be empty';
    case 'too_big':
      return `has more than ${issue.maximum} ${issue.origin === 'string' ? 'characters' : 'items'}`;
    case 'unrecognized_keys':
      return issue.inst instanceof z.ZodMiniObject
        ? `is not a known field (known: ${Object.keys(issue.inst.shape).join(', ')})`
        : undefined;
    default:
      return undefined;
  }
}

/** `spec.expect[0].from`, with odd keys quoted so that the result is one line. */
export function describePath(path: SpecPath): string {
  return path.reduce<string>(
    (text, step) =>
      typeof step === 'string' && /^[-\w]+$/.test(step)
        ? `${text}.${step}`
        : `${text}[${JSON.stringify(step)}]`,
    'spec',
  );
}
