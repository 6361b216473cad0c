export interface Requirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  readonly values?: readonly string[];
}

/** A Kubernetes label selector. An empty one matches everything. */
export interface LabelSelector {
  readonly matchLabels?: Readonly<Record<string, string>>;
  readonly matchExpressions?: readonly Requirement[];
}

const NAME = '[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?';
const KEY = new RegExp(`^(?:[a-z0-9][-a-z0-9.]{0,252}/)?${NAME}$`);
const VALUE = new RegExp(`^(?:${NAME})?$`);

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({
      key,
      operator: 'In',
      values: [value],
    })),
    ...matchExpressions,
  ];
}

export function isValidRequirement({ key, operator, values = [] }: Requirement): boolean {
  const takesValues = operator === 'In' || operator === 'NotIn';
  return KEY.test(key) && values.every((value) => VALUE.test(value)) && takesValues === values.length > 0;
}

export function matchesLabels(
  selector: LabelSelector,
  labels: Readonly<Record<string, string>> = {},
): boolean {
  return requirementsOf(selector).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    switch (operator) {
      case 'Exists':
        return value !== undefined;
      case 'DoesNotExist':
        return value === undefined;
      case 'In':
        return value !== undefined && values.includes(value);
      case 'NotIn':
        return value === undefined || !values.includes(value);
    }
  });
}

/** The selector as the API server's `labelSelector` parameter takes it. */
export function formatSelector(selector: LabelSelector): string {
  return requirementsOf(selector)
    .map(({ key, operator, values = [] }) => {
      switch (operator) {
        case 'Exists':
          return key;
        case 'DoesNotExist':
          return `!${key}`;
        case 'In':
        case 'NotIn':
          return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
      }
    })
    .join(',');
}

/** Reads kubectl's `-l` syntax. Returns undefined if the text is not a selector. */
export function parseSelector(text: string): LabelSelector | undefined {
  if (text.trim() === '') return {};
  const matchExpressions = text.split(/,(?![^(]*\))/).map((term) => parseRequirement(term.trim()));
  return matchExpressions.every(isValidRequirement) ? { matchExpressions } : undefined;
}

function parseRequirement(term: string): Requirement {
  const [, key, sign, list] =
    /^([^\s!=]+)\s*(==?|!=)(.*)$/.exec(term) ?? /^(\S+)\s+(in|notin)\s*\((.*)\)$/.exec(term) ?? [];
  if (key !== undefined && list !== undefined) {
    const operator = sign === '!=' || sign === 'notin' ? 'NotIn' : 'In';
    return { key, operator, values: list.split(',').map((value) => value.trim()) };
  }
  return term.startsWith('!')
    ? { key: term.slice(1).trim(), operator: 'DoesNotExist' }
    : { key: term, operator: 'Exists' };
}
