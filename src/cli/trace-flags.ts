import { isValidKind, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import { parseSelector, type LabelSelector } from '../domain/selectors.js';
import { parseFailOn, FAIL_ON, type FailOn } from '../report/survey.js';
import { optionalFlag, type Flag } from './arguments.js';
import { FLAGS } from './flags.js';

const FORMATS = ['text', 'json', 'markdown'] as const;

const toggle = (name: string, help: string): Flag<boolean> => ({ ...FLAGS.observe, name, help });

const object = (name: string, help: string): Flag<Ref | undefined> =>
  optionalFlag(
    { name, help, placeholder: 'OBJECT', expects: 'KIND[.GROUP]/[NAMESPACE/]NAME' },
    parseObjectName,
  );

/** The flags that only `trace` has. Names and meanings are permanent. */
export const SURVEY_FLAGS = {
  allNamespaces: { ...toggle('all-namespaces', 'survey the releases of every namespace'), short: 'A' },
  namespace: optionalFlag(
    {
      name: 'namespace',
      short: 'n',
      placeholder: 'NAME',
      expects: "a namespace's name",
      help: 'survey the releases of this namespace',
    },
    (text) => (isValidNamespace(text) ? text : undefined),
  ),
  selector: optionalFlag<LabelSelector>(
    {
      name: 'selector',
      short: 'l',
      placeholder: 'SELECTOR',
      expects: 'a label selector',
      help: 'survey the releases with these labels',
    },
    parseSelector,
  ),
  uses: object('uses', 'keep the releases that look up KIND[.GROUP]/[NAMESPACE/]NAME'),
  without: object('without', 'plan as if that object were deleted'),
  filename: optionalFlag(
    {
      name: 'filename',
      short: 'f',
      placeholder: 'FILE',
      expects: 'a file',
      help: 'preview what applying this file would do to HelmReleases; - is standard input',
    },
    (text) => text,
  ),
  changed: toggle('changed', 'with -f, leave out the releases that the file does not affect'),
  pull: toggle('pull', 'with -f, fetch chart versions that Flux does not have yet, with helm pull'),
  chart: {
    name: 'chart',
    placeholder: 'PATH',
    fallback: '',
    expects: 'a path',
    help: "a chart's folder or archive, to use instead of the source's artifact; may be repeated",
    parse: (value) => ({ value }),
  } satisfies Flag<string>,
  diff: toggle('diff', 'show old and new values, with those of Secrets masked'),
  alwaysPlan: toggle(
    'always-plan',
    'also plan a force of releases that are in sync, and show what would hold it',
  ),
  failOn: {
    name: 'fail-on',
    placeholder: 'LIST',
    fallback: 'any',
    expects: `one of ${FAIL_ON.join(', ')}, or several with commas`,
    help: `which releases make the exit code other than 0: ${FAIL_ON.join(', ')}`,
    parse: (text) => {
      const value = parseFailOn(text);
      return value && { value };
    },
  } satisfies Flag<FailOn[]>,
  output: {
    ...FLAGS.output,
    placeholder: FORMATS.join('|'),
    expects: `one of ${FORMATS.join(', ')}`,
    parse: (text) => {
      const value = FORMATS.find((word) => word === text);
      return value && { value };
    },
  } satisfies Flag<(typeof FORMATS)[number]>,
  controllerNamespace: {
    ...FLAGS.controllerNamespace,
    help: "the controller's namespace, whose pause applies to every release",
  },
} as const;

/** The kind stays as it was typed. Discovery resolves it later. */
export function parseObjectName(text: string): Ref | undefined {
  const [type = '', ...path] = text.split('/');
  const [kind = '', ...group] = type.split('.');
  const [name = '', namespace, extra] = path.toReversed();
  const ref = { apiGroup: group.join('.'), kind, namespace, name };
  const isValid =
    isValidKind(ref) && !group.includes('') && isValidName(name) && isValidNamespace(namespace ?? 'none');
  return isValid && extra === undefined ? ref : undefined;
}
