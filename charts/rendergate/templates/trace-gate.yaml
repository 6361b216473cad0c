{{- /*
The gate is a hook for two reasons. Helm refuses a manifest that holds both a new CRD and an object of its
kind. And a waiting upgrade would fail whenever the gate is not Ready, that is, whenever any traced release is held.

Helm never removes what a hook made, so a second hook of the same name replaces the gate and is then deleted.
*/}}
{{- $name := print (include "rendergate.fullname" .) "-traced" }}
{{- $gate := .Values.trace.gate }}
{{- $crd := include "rendergate.clusterGateCRD" . | fromYaml }}
{{- $fields := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec.properties.trace.properties }}
{{- range $list := list "allow" "deny" }}
{{- $words := (get $fields $list).items.enum }}
{{- range get $gate $list | default list }}
{{- if not (has . $words) }}
{{- fail (printf "trace.gate.%s: %q is not one of %s" $list . (join ", " $words)) }}
{{- end }}
{{- end }}
{{- end }}
{{- $hooks := list }}
{{- if and .Values.trace.enabled .Values.trace.gate.enabled }}
{{- $hooks = list (dict "on" "post-install,post-upgrade,post-rollback" "keep" true) (dict "on" "pre-delete" "keep" false) }}
{{- else if and .Release.IsUpgrade (.Capabilities.APIVersions.Has "rendergate.dev/v1alpha1") }}
{{- $left := lookup "rendergate.dev/v1alpha1" "ClusterGate" "" $name }}
{{- if dig "metadata" "annotations" "helm.sh/hook" "" $left }}
{{- $hooks = list (dict "on" "pre-upgrade" "keep" false) }}
{{- end }}
{{- end }}
{{- range $hooks }}
---
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: {{ $name }}
  {{- if not .keep }}
  # The API server ignores this. Flux passes hooks through kustomize, which refuses two with one identity.
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  labels: {{- include "rendergate.labelsWith" (list $ $.Values.trace.gate.labels) | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .on }}
    helm.sh/hook-delete-policy: before-hook-creation{{ if not .keep }},hook-succeeded{{ end }}
spec:
  mode: {{ ternary ($gate.mode | default "Force") "Observe" .keep }}
  target:
    selector:
      matchLabels:
        rendergate.dev/trace: enabled
  trace:
    allow: {{ $gate.allow | default $fields.allow.default | toJson }}
    {{- with $gate.deny }}
    deny: {{ toJson . }}
    {{- end }}
    {{- with $gate.soak }}
    soak: {{ quote . }}
    {{- end }}
    {{- /* The number 0 is a setting too. */}}
    {{- if and (hasKey $gate "minReady") (ne (toString $gate.minReady) "") }}
    minReady: {{ quote $gate.minReady }}
    {{- end }}
  {{- with $gate.windows }}
  windows: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
