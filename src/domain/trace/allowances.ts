/** What one HelmRelease allows beyond its gate's `trace.allow`, as in `Regenerate=Secret/htpasswd, Remove=Job/setup-*`. */
import { listFew } from '../first-few.js';
import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import { kindId } from '../refs.js';
import { oneLine } from '../text.js';
import { PERMITS, type Harm } from './harms.js';
import type { TracePolicy } from './policy.js';

export const ALLOW_ANNOTATION = 'rendergate.dev/allow';

interface Allowance {
  readonly word: string;
  /** `kind` or `kind.group`, in lower case. */
  readonly kind: string;
  readonly namespace?: string;
  /** The parts of the name between its `*`. */
  readonly name: readonly string[];
}

/** A gate's policy for one release. */
export interface ReleasePolicy extends TracePolicy {
  readonly allowances?: readonly Allowance[];
  readonly allowanceError?: string;
}

const ENTRY = /^(\w+) *= *([A-Za-z][\w.-]*)\/(?:([a-z0-9-]+)\/)?([^\s/]+)$/;

/** A bad entry allows nothing, and leaves the others as they are. */
export function policyFor(release: KubeObject | undefined, policy: TracePolicy): ReleasePolicy {
  const text = stringAt(release?.metadata.annotations, ALLOW_ANNOTATION);
  if (text === undefined) return policy;
  const [allowances, faults]: [Allowance[], string[]] = [[], []];
  for (const entry of text.split(/[,\n]/).map((each) => each.trim())) {
    const [, word, kind = '', namespace, name = ''] = ENTRY.exec(entry) ?? [];
    const quoted = JSON.stringify(oneLine(entry, 100));
    if (word && PERMITS.some((known) => known === word))
      allowances.push({ word, kind: kind.toLowerCase(), namespace, name: name.split('*') });
    else if (word) faults.push(`${quoted} has no word of trace.allow`);
    else if (entry) faults.push(`${quoted} is not WORD=KIND/NAME`);
  }
  const error = `${ALLOW_ANNOTATION}: ${listFew(faults, 3, String)}, and allows nothing`;
  return { ...policy, allowances, allowanceError: faults.length > 0 ? error : undefined };
}

export function isAllowed({ code, object }: Harm, { allow, allowances = [] }: ReleasePolicy): boolean {
  const covers = ({ word, kind, namespace, name }: Allowance): boolean =>
    object !== undefined &&
    word === code &&
    [object.kind, kindId(object)].some((each) => each.toLowerCase() === kind) &&
    (namespace ?? object.namespace) === object.namespace &&
    matches(name, object.name);
  return allow.some((word) => word === code) || allowances.some(covers);
}

/** Not by a regular expression, with which a tenant's many `*` could stall the event loop. */
function matches([first = '', ...rest]: readonly string[], name: string): boolean {
  const last = rest.pop();
  if (last === undefined) return name === first;
  let at = first.length;
  for (const part of rest) at = name.includes(part, at) ? name.indexOf(part, at) + part.length : Infinity;
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length;
}
