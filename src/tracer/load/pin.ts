/**
 * Pins a template: each call whose result varies by itself is replaced by a stand-in that depends only on its
 * arguments and a seed. Two pinned renders then differ only in what was varied on purpose.
 */
import { hash } from '../../domain/hash.js';
import { mapStrings } from '../../domain/json.js';
import { actionsIn, isEnd, type Token } from './actions.js';

export interface Seed {
  /** Chooses the generated values. */
  readonly random: 0 | 1;
  /** Chooses the time, and the order in which a map is listed. */
  readonly noise: 0 | 1;
  /** A key of each map that `toYaml` prints in varying order. */
  readonly unorderedKeys: readonly string[];
}

const CERTIFICATES = ['genCA', 'genSelfSignedCert', 'genSignedCert'].flatMap((name) => [
  name,
  `${name}WithKey`,
]);
export const RANDOM_FUNCTIONS = [
  ...['randAlpha', 'randAlphaNum', 'randAscii', 'randBytes', 'randInt', 'randNumeric', 'shuffle', 'uuidv4'],
  ...[...CERTIFICATES, 'buildCustomCert', 'genPrivateKey', 'bcrypt', 'htpasswd', 'encryptAES'],
];
/** The date functions take the present time in place of an argument that is no time. */
export const NOISY_FUNCTIONS = [
  'now',
  'ago',
  'date',
  'dateInZone',
  'date_in_zone',
  'htmlDate',
  'keys',
  'values',
];
const PINNED = new Set([...RANDOM_FUNCTIONS, ...NOISY_FUNCTIONS, 'toYaml']);

/** The stand-in for a salted hash starts with this. Then come the seed, and the password in hex between two `x`. */
export const HASH_MARK = 'Salted';

const TIME_LAYOUT = '`2006-01-02T15:04:05Z07:00`';
/** They differ in every part, down to the weekday and the number of digits in the day. */
const TIMES = ['2031-01-02T03:04:05.111Z', '2042-11-23T16:27:38.222Z'];
/** `include` gives text, so these turn it into what the function returns. */
const CONVERSIONS = new Map([
  ...[...CERTIFICATES, 'buildCustomCert'].map((name) => [name, '|fromJson'] as const),
  ['keys', '|fromJsonArray'],
  ['values', '|fromJsonArray'],
  ['randInt', '|atoi'],
  ['now', `|toDate ${TIME_LAYOUT}`],
]);

/** What is put in has only backquotes, as a text that is never passed to `tpl` may end up between other quotes. */
export function pinTemplate(template: string): string {
  const edits: { readonly at: number; readonly replaces: number; readonly text: string }[] = [];
  const file = hash(template);
  for (const tokens of actionsIn(template)) {
    for (const [index, { text: name, at }] of tokens.entries()) {
      if (!PINNED.has(name)) continue;
      const call = `list \`${name}\` \`${file}-${at}\``;
      const rest = `|include \`rendergate.pin\`${CONVERSIONS.get(name) ?? ''}`;
      // A function without arguments may itself be an argument.
      if (name === 'now' || name === 'uuidv4')
        edits.push({ at, replaces: name.length, text: `(${call}${rest})` });
      else
        edits.push(
          { at, replaces: name.length, text: call },
          { at: endOfCommand(tokens, index), replaces: 0, text: rest },
        );
    }
  }
  let [pinned, done] = ['', 0];
  for (const { at, replaces, text } of edits.sort((a, b) => a.at - b.at)) {
    pinned += template.slice(done, at) + text;
    done = at + replaces;
  }
  return pinned + template.slice(done);
}

function endOfCommand(tokens: readonly Token[], start: number): number {
  let [depth, end] = [0, 0];
  for (const token of tokens.slice(start)) {
    if (isEnd(token) || (depth === 0 && (token.text === '|' || token.text === ')'))) break;
    depth += Number(token.text === '(') - Number(token.text === ')');
    end = token.at + token.text.length;
  }
  return end;
}

/** Pins each string, since a chart may pass it to `tpl`. Gives the very same value if there is nothing to pin. */
export function pinValues(values: unknown): unknown {
  return mapStrings(values, (text) => (text.includes('{{') ? pinTemplate(text) : text));
}

/** The template that a pinned call includes. It gets the function's name, the place of the call, and the arguments. */
export function standIns({ random, noise, unorderedKeys }: Seed): string {
  const ordered = noise === 0 ? 'sortAlpha' : 'sortAlpha | reverse';
  // The label varies too, as that of a real key depends on its type.
  const pem = '(printf "-----BEGIN %s-----\\n%s\\n-----END %s-----\\n" $word $word $word)';
  const marks = unorderedKeys.map((key) => JSON.stringify(`${JSON.stringify(key)}:`)).join(' ');
  return `{{- define "rendergate.pin" }}{{ $name := first . }}{{ $args := rest (rest .) }}{{ $first := first $args }}
{{- if eq $name "toYaml" }}{{ $unordered := false }}
  {{- range list ${marks} }}{{ if contains . (toJson $first) }}{{ $unordered = true }}{{ end }}{{ end }}
  {{- if not $unordered }}{{ toYaml $first }}
  {{- else }}{{ $lines := list }}{{ range $key, $item := $first }}
    {{- $head := ternary (print (toJson $key) ":") "-" (kindIs "map" $first) }}
    {{- $lines = append $lines (print $head "${noise === 0 ? ' ' : '  '}" (toJson $item)) }}
  {{- end }}{{ join "\\n" $lines }}{{ end }}
{{- else if eq $name "keys" "values" }}{{ $all := list }}
  {{- range $map := $args }}{{ range keys $map | ${ordered} }}
    {{- $all = append $all (ternary . (get $map .) (eq $name "keys")) }}
  {{- end }}{{ end }}{{ toJson $all }}
{{- else if eq $name "now" }}${TIMES[noise] ?? ''}
{{- else if eq $name "ago" }}${noise + 1}h${noise + 1}m${noise + 1}s
{{- else if eq $name "date" "dateInZone" "date_in_zone" "htmlDate" }}
  {{- if eq $name "htmlDate" }}{{ $args = prepend $args "2006-01-02" }}{{ end }}{{ $time := index $args 1 }}
  {{- if not (has (typeOf $time) (list "time.Time" "*time.Time" "int" "int32" "int64")) }}
    {{- $time = toDate ${TIME_LAYOUT} "${TIMES[noise] ?? ''}" }}
  {{- end }}{{ dateInZone (first $args) $time "UTC" }}
{{- else }}{{ $word := print "${random === 0 ? 'Aa1' : 'Bb2'}" (toJson . | print ${random} | sha256sum) }}
  {{- if eq $name "randInt" }}{{ ${random === 0 ? '$first' : 'sub (last $args) 1'} }}
  {{- else if eq $name "uuidv4" }}{{ regexReplaceAll "(.{8})(.{4})(.{4})(.{4})(.{12}).*" (lower $word) "$1-$2-$3-$4-$5" }}
  {{- else if hasPrefix "rand" $name }}{{ $word = repeat (div $first 64 | add1 | int) $word }}
    {{- if eq $name "randAlpha" }}{{ $word = regexReplaceAll "[0-9]" $word "x" }}{{ end }}
    {{- if eq $name "randNumeric" }}{{ $word = regexReplaceAll "[A-Za-z]" $word "${random + 1}" }}{{ end }}
    {{- ternary (trunc (int $first) $word | b64enc) (trunc (int $first) $word) (eq $name "randBytes") }}
  {{- else if eq $name "shuffle" }}{{ trunc (len $first) $word }}
  {{- else if eq $name "htpasswd" }}{{ $first }}:{{ printf "${HASH_MARK}${random}x%xx" (index $args 1) }}
  {{- else if eq $name "bcrypt" }}{{ printf "${HASH_MARK}${random}x%xx" $first }}
  {{- else if eq $name "genPrivateKey" }}{{ ${pem} }}
  {{- else if eq $name "encryptAES" }}{{ $word }}
  {{- else }}{{ dict "Cert" ${pem} "Key" ${pem} | toJson }}{{ end }}
{{- end }}
{{- end }}`;
}

/**
 * A key of each map whose keys Go's YAML library cannot sort. It compares runs of digits as numbers, but a digit with
 * a letter as characters, so that `1a` < `2` < `10` < `1a`.
 */
export function unorderedKeysIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const keys = Array.isArray(value) ? [] : Object.keys(value).sort();
  const clash = keys.find((key, index) => /^(.*\d)\d.*\n\1[A-Za-z]/.test(`${key}\n${keys[index + 1] ?? ''}`));
  return [...(clash === undefined ? [] : [clash]), ...Object.values(value).flatMap(unorderedKeysIn)];
}
