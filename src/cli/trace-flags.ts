import { isValidKind, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import { parseSelector } from '../domain/selectors.js';
import { parseFailOn, FAIL_ON } from '../report/survey.js';
import { flag, FLAGS, oneOf, optional, text, toggle } from './flags.js';

const needsValue = true;
export const OBJECT = {
  placeholder: 'OBJECT',
  expects: 'KIND[.GROUP]/[NAMESPACE/]NAME',
  needsValue,
  parse: parseObjectName,
};
const namespace = { ...text('NAME', "a namespace's name", isValidNamespace), short: 'n', needsValue };
const selector = {
  placeholder: 'SELECTOR',
  expects: 'a label selector',
  short: 'l',
  needsValue,
  parse: parseSelector,
};
const file = { ...text('FILE', 'a file'), short: 'f', needsValue };
const failOn = {
  placeholder: 'LIST',
  expects: `one of ${FAIL_ON.join(', ')}, or several with commas`,
  parse: parseFailOn,
};

/** The flags that only `trace` has. Names and meanings are permanent. */
export const SURVEY_FLAGS = {
  allNamespaces: { ...toggle('all-namespaces', 'survey the releases of every namespace'), short: 'A' },
  namespace: optional('namespace', namespace, 'survey the releases of this namespace'),
  selector: optional('selector', selector, 'survey the releases with these labels'),
  uses: optional('uses', OBJECT, 'keep the releases that look up KIND[.GROUP]/[NAMESPACE/]NAME'),
  without: optional('without', OBJECT, 'plan as if that object were deleted'),
  filename: optional('filename', file, 'preview what applying this file would do; - is standard input'),
  changed: toggle('changed', 'with -f, leave out the releases that the file does not affect'),
  pull: toggle('pull', 'with -f, fetch chart versions that Flux does not have yet, with helm pull'),
  chart: flag(
    'chart',
    text('PATH', 'a path', () => true),
    '',
    "a chart's folder or archive, to use instead of the source's artifact; may be repeated",
  ),
  diff: toggle('diff', 'show old and new values, with those of Secrets masked'),
  alwaysPlan: toggle('always-plan', 'also plan a force of releases that are in sync, and show its holds'),
  failOn: flag('fail-on', failOn, 'any', `which releases fail the run: ${FAIL_ON.join(', ')}`),
  output: flag(
    'output',
    { ...oneOf(['text', 'json', 'markdown'] as const), short: 'o' },
    'text',
    FLAGS.output.help,
  ),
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
