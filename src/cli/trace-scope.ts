/** Which releases the arguments of `trace` ask for. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { HELM_RELEASE, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import type { LabelSelector } from '../domain/selectors.js';
import { UsageError } from '../domain/usage-error.js';
import type { Arguments } from './arguments.js';
import { SURVEY_FLAGS } from './trace-flags.js';

export type Scope =
  | { readonly type: 'release'; readonly target: Ref; readonly charts: readonly string[] }
  /** With neither `everywhere` nor `namespace`, the context's namespace is surveyed. */
  | {
      readonly type: 'survey';
      readonly everywhere: boolean;
      readonly namespace?: string;
      readonly selector?: LabelSelector;
    }
  | {
      readonly type: 'preview';
      readonly file: string;
      readonly charts: readonly string[];
      readonly onlyChanged: boolean;
      readonly pull: boolean;
      readonly namespace?: string;
      readonly selector?: LabelSelector;
    };

export function scopeOf({ get, all, positionals: [operand] }: Arguments): Scope {
  const [namespace, selector] = [get(SURVEY_FLAGS.namespace), get(SURVEY_FLAGS.selector)];
  const [file, paths] = [get(SURVEY_FLAGS.filename), all(SURVEY_FLAGS.chart).filter(Boolean)];
  const [onlyChanged, pull] = [get(SURVEY_FLAGS.changed), get(SURVEY_FLAGS.pull)];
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
  if (file === undefined && (onlyChanged || pull))
    throw new UsageError(`--${pull ? 'pull' : 'changed'} needs --filename`);
  const absent = paths.find((path) => !existsSync(path));
  if (absent !== undefined) throw new UsageError(`--chart: ${absent} does not exist`);
  const charts = paths.map((path) => resolve(path));

  if (operand !== undefined) return { type: 'release', target: targetOf(operand, namespace), charts };
  if (file !== undefined) return { type: 'preview', file, namespace, selector, charts, onlyChanged, pull };
  // A chart can look into any namespace, so a survey of the context's alone could miss a release that uses the object.
  const isAboutObject = given['--uses'] || get(SURVEY_FLAGS.without) !== undefined;
  const everywhere = given['--all-namespaces'] || (isAboutObject && namespace === undefined);
  if (!everywhere && namespace === undefined && selector === undefined)
    throw new UsageError('trace needs NAMESPACE/NAME, or one of -A, -n, -l, -f, --uses and --without');
  if (charts.length > 0) throw new UsageError('--chart needs NAMESPACE/NAME or --filename');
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
