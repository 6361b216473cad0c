/**
 * Flux reads a `valuesFrom` with a `targetPath` as `--set` does, so a whole number there is an integer to the chart.
 * From a values file it would be a float, and a million would print as 1e+06. `--set` would show it to every process
 * on the machine. So the file has a marked text in its place, which a template of ours turns into the integer.
 */
import type { HelmSettings } from '../domain/helm-settings.js';
import { isRecord } from '../domain/json.js';
import type { Path } from '../domain/paths.js';

const STEP = /\[(\d+)]|((?:\\.|[^.[\\])+)/g;
const MARK = 'rendergate.dev/integer=';

/** To be added to every chart. Helm runs the template with the deepest path first, and all share one `.Values`. */
export const INTEGER_TEMPLATE = {
  path: `templates/${'z/'.repeat(32)}rendergate.yaml`,
  text: `
{{- define "rendergate.integers" }}
  {{- $value := .value }}
  {{- if not (contains "${MARK}" (toJson $value)) }}
  {{- else if kindIs "map" $value }}
    {{- range $key, $item := $value }}
      {{- $box := dict "value" $item }}{{ include "rendergate.integers" $box }}
      {{- $_ := set $value $key $box.value }}
    {{- end }}
  {{- else if kindIs "slice" $value }}
    {{- $items := list }}
    {{- range $item := $value }}
      {{- $box := dict "value" $item }}{{ include "rendergate.integers" $box }}
      {{- $items = append $items $box.value }}
    {{- end }}
    {{- $_ := set . "value" $items }}
  {{- else if hasPrefix "${MARK}" $value }}
    {{- $_ := set . "value" (trimPrefix "${MARK}" $value | int64) }}
  {{- end }}
{{- end }}
{{- include "rendergate.integers" (dict "value" .Values) }}`,
};

export function withIntegersMarked(values: unknown, { valuesFrom }: HelmSettings): unknown {
  const paths = valuesFrom.flatMap(({ targetPath }) => (targetPath ? [pathOf(targetPath)] : []));
  return paths.reduce(marked, values);
}

/** At the end of the path there is one value, or a list of them. */
function marked(value: unknown, [step, ...rest]: Path): unknown {
  if (Array.isArray(value))
    return value.map((item: unknown, index) => ((step ?? index) === index ? marked(item, rest) : item));
  if (step === undefined)
    return Number.isSafeInteger(value) || typeof value === 'bigint' ? `${MARK}${String(value)}` : value;
  return isRecord(value) && Object.hasOwn(value, step)
    ? { ...value, [step]: marked(value[step], rest) }
    : value;
}

function pathOf(target: string): Path {
  return [...target.matchAll(STEP)].map(([, index, key]) => key?.replace(/\\(.)/g, '$1') ?? Number(index));
}
