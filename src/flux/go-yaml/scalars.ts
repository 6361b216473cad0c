/**
 * Helm reads YAML with go-yaml 2 and kustomize with go-yaml 3. Only to Helm is `yes` true, and only kustomize rewrites
 * a date.
 */
export type Dialect = 'helm' | 'kustomize';

/** A whole number is a bigint only where a number would lose digits. */
export type Scalar = string | number | bigint | boolean | null;

const NULL = /^(|~|null|Null|NULL)$/;
const TRUE = { kustomize: /^(true|True|TRUE)$/, helm: /^(true|True|TRUE|y|Y|yes|Yes|YES|on|On|ON)$/ };
const FALSE = { kustomize: /^(false|False|FALSE)$/, helm: /^(false|False|FALSE|n|N|no|No|NO|off|Off|OFF)$/ };
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const INTEGER = /^([-+]?)(0x[\da-f]{1,99}|0b[01]{1,99}|0o?[0-7]{1,99}|0|[1-9]\d{0,19})$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const TIMESTAMP =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[-+]\d\d:\d\d)?)?$/;

/** What go-yaml makes of a scalar without quotes. */
export function resolvePlain(text: string, dialect: Dialect): Scalar {
  if (NULL.test(text)) return null;
  if (TRUE[dialect].test(text)) return true;
  if (FALSE[dialect].test(text)) return false;
  if (!/^[-+.\d]/.test(text)) return text;
  if (NOT_FINITE.test(text)) return NaN;
  return (dialect === 'kustomize' ? timestampOf(text) : undefined) ?? numberOf(text) ?? text;
}

function numberOf(text: string): number | bigint | undefined {
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude !== undefined) {
    const value = BigInt(magnitude.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
    if (value >= -(2n ** 63n) && value < 2n ** (sign ? 63n : 64n)) return narrow(value);
  }
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

export function narrow(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** The time as Go writes it in JSON, if go-yaml takes the text for one. */
export function timestampOf(text: string): string | undefined {
  const [, year, month, day, separator = ' ', hour, minute, second, fraction = '', zone] =
    TIMESTAMP.exec(text) ?? [];
  if (year === undefined || separator.startsWith(' ') !== (zone === undefined)) return undefined;
  const two = (part = '0'): string => part.padStart(2, '0');
  const local = `${year}-${two(month)}-${two(day)}T${two(hour)}:${two(minute)}:${two(second)}`;
  const time = new Date(`${local}Z`);
  if (Number.isNaN(time.getTime()) || !time.toISOString().startsWith(local)) return undefined;
  const nanoseconds = `.${fraction.slice(0, 9)}`.replace(/\.?0*$/, '');
  return `${local}${nanoseconds}${zone === undefined || zone.endsWith('00:00') ? 'Z' : zone}`;
}
