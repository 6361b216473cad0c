import { isValidKind, isValidName, isValidNamespace, type Ref } from '../domain/refs.js';
import { parseSelector, type LabelSelector } from '../domain/selectors.js';
import type { Flag } from './arguments.js';
import { FLAGS } from './flags.js';

export const FAIL_ON = ['any', 'stale', 'held'] as const;
export type FailOn = (typeof FAIL_ON)[number];

const toggle = (name: string, help: string): Flag<boolean> => ({ ...FLAGS.observe, name, help });

function optional<T>(
  flag: Omit<Flag<T>, 'parse' | 'fallback'>,
  parse: (text: string) => T | undefined,
): Flag<T | undefined> {
  return {
    ...flag,
    fallback: '',
    needsValue: true,
    parse: (text) => {
      const value = text === '' ? undefined : parse(text);
      return text === '' || value !== undefined ? { value } : undefined;
    },
  };
}

const object = (name: string, help: string): Flag<Ref | undefined> =>
  optional({ name, help, placeholder: 'OBJECT', expects: 'KIND[.GROUP]/[NAMESPACE/]NAME' }, parseObjectName);

/** The flags that only `trace` has. Names and meanings are permanent. */
export const SURVEY_FLAGS = {
  allNamespaces: { ...toggle('all-namespaces', 'survey the releases of every namespace'), short: 'A' },
  namespace: optional(
    {
      name: 'namespace',
      short: 'n',
      placeholder: 'NAME',
      expects: "a namespace's name",
      help: 'survey the releases of this namespace',
    },
    (text) => (isValidNamespace(text) ? text : undefined),
  ),
  selector: optional<LabelSelector>(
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
  without: object('without', 'give the plans as if that object were gone'),
  filename: optional(
    {
      name: 'filename',
      short: 'f',
      placeholder: 'FILE',
      expects: 'a file',
      help: 'preview these HelmReleases before they are applied; - is standard input',
    },
    (text) => text,
  ),
  diff: toggle('diff', 'show old and new values, with those of Secrets masked'),
  failOn: {
    name: 'fail-on',
    placeholder: FAIL_ON.join('|'),
    fallback: 'any',
    expects: `one of ${FAIL_ON.join(', ')}`,
    help: 'which releases make the exit code other than 0',
    parse: (text) => {
      const value = FAIL_ON.find((word) => word === text);
      return value && { value };
    },
  } satisfies Flag<FailOn>,
} as const;

/** The kind is as it was typed: discovery has yet to say which one that is. */
export function parseObjectName(text: string): Ref | undefined {
  const [type = '', ...path] = text.split('/');
  const [kind = '', ...group] = type.split('.');
  const [name = '', namespace, extra] = path.toReversed();
  const ref = { apiGroup: group.join('.'), kind, namespace, name };
  const isValid =
    isValidKind(ref) && !group.includes('') && isValidName(name) && isValidNamespace(namespace ?? 'none');
  return isValid && extra === undefined ? ref : undefined;
}
