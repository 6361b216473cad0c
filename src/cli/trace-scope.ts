/** Which releases the arguments of `trace` ask for. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { HELM_RELEASE, type Ref } from '../domain/refs.js';
import type { LabelSelector } from '../domain/selectors.js';
import { UsageError } from '../domain/usage-error.js';
import type { Arguments } from './arguments.js';
import { releaseScopeOf } from './on-call-flags.js';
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

export function scopeOf(args: Arguments): Scope {
  const { get, all } = args;
  const { namespace, name } = releaseScopeOf(args) ?? {};
  const [selector, isAll] = [get(SURVEY_FLAGS.selector), get(SURVEY_FLAGS.allNamespaces)];
  const [file, paths] = [get(SURVEY_FLAGS.filename), all(SURVEY_FLAGS.chart).filter(Boolean)];
  const [onlyChanged, pull] = [get(SURVEY_FLAGS.changed), get(SURVEY_FLAGS.pull)];
  const uses = get(SURVEY_FLAGS.uses);
  const exclusive = [
    name && "a release's name",
    isAll && file && '--all-namespaces',
    file && '--filename',
    uses && '--uses',
  ];
  const [one, other] = exclusive.filter(Boolean);
  if (one && other) throw new UsageError(`${one} and ${other} exclude each other`);
  if (file === undefined && (onlyChanged || pull))
    throw new UsageError(`--${pull ? 'pull' : 'changed'} needs --filename`);
  const absent = paths.find((path) => !existsSync(path));
  if (absent !== undefined) throw new UsageError(`--chart: ${absent} does not exist`);
  const charts = paths.map((path) => resolve(path));

  if (name !== undefined) return { type: 'release', target: { ...HELM_RELEASE, namespace, name }, charts };
  if (file !== undefined) return { type: 'preview', file, namespace, selector, charts, onlyChanged, pull };
  // A chart can look into any namespace, so a survey of the context's alone could miss a release that uses the object.
  const isAboutObject = (uses ?? get(SURVEY_FLAGS.without)) !== undefined;
  const everywhere = isAll || (isAboutObject && namespace === undefined);
  if (!everywhere && namespace === undefined && selector === undefined)
    throw new UsageError('trace needs NAMESPACE/NAME, or one of -A, -n, -l, -f, --uses and --without');
  if (charts.length > 0) throw new UsageError('--chart needs NAMESPACE/NAME or --filename');
  return { type: 'survey', everywhere, namespace, selector };
}
