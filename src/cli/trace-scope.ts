/** Which releases the arguments of `trace` ask for. */
import { existsSync } from 'node:fs';
import { HELM_RELEASE, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import type { LabelSelector } from '../domain/selectors.js';
import { UsageError } from '../domain/usage-error.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { SURVEY_FLAGS } from './trace-flags.js';

export type Scope =
  | { readonly type: 'release'; readonly target: Ref }
  /** With neither `everywhere` nor `namespace`, it is that of the context. */
  | {
      readonly type: 'survey';
      readonly everywhere: boolean;
      readonly namespace?: string;
      readonly selector?: LabelSelector;
    }
  | {
      readonly type: 'preview';
      readonly file: string;
      readonly namespace?: string;
      readonly selector?: LabelSelector;
    };

export function scopeOf({ get, positionals: [operand] }: Arguments): Scope {
  const [namespace, selector] = [get(SURVEY_FLAGS.namespace), get(SURVEY_FLAGS.selector)];
  const [file, chart] = [get(SURVEY_FLAGS.filename), get(FLAGS.chart)];
  const given = {
    "a release's name": operand !== undefined,
    '--all-namespaces': get(SURVEY_FLAGS.allNamespaces),
    '--namespace': namespace !== undefined,
    '--selector': selector !== undefined,
    '--filename': file !== undefined,
    '--uses': get(SURVEY_FLAGS.uses) !== undefined,
  };
  const exclude = (one: keyof typeof given, ...others: readonly (keyof typeof given)[]): void => {
    const other = others.find((each) => given[each]);
    if (given[one] && other) throw new UsageError(`${one} and ${other} exclude each other`);
  };
  exclude("a release's name", '--all-namespaces', '--selector', '--filename', '--uses');
  exclude('--all-namespaces', '--namespace', '--filename');
  exclude('--filename', '--uses');
  if (chart !== undefined && !existsSync(chart)) throw new UsageError(`--chart: ${chart} does not exist`);

  if (operand !== undefined) return { type: 'release', target: targetOf(operand, namespace) };
  if (file !== undefined) return { type: 'preview', file, namespace, selector };
  // A chart can look into any namespace, so the context's alone would call an object unused that is not.
  const isAboutObject = given['--uses'] || get(SURVEY_FLAGS.without) !== undefined;
  const everywhere = given['--all-namespaces'] || (isAboutObject && namespace === undefined);
  if (!everywhere && namespace === undefined && selector === undefined)
    throw new UsageError('trace needs NAMESPACE/NAME, or one of -A, -n, -l, -f, --uses and --without');
  if (chart !== undefined) throw new UsageError('--chart needs NAMESPACE/NAME or --filename, and no survey');
  return { type: 'survey', everywhere, namespace, selector };
}

function targetOf(operand: string, within: string | undefined): Ref {
  if (within !== undefined && operand.includes('/'))
    throw new UsageError('NAMESPACE/NAME and --namespace exclude each other');
  const [namespace = '', name = '', ...rest] = within === undefined ? operand.split('/') : [within, operand];
  if (rest.length > 0 || !isValidNamespace(namespace) || !isValidName(name)) {
    throw new UsageError(`expected a HelmRelease as NAMESPACE/NAME, got ${JSON.stringify(operand)}`);
  }
  return { ...HELM_RELEASE, namespace, name };
}
