{{- $monitoring := .Values.monitoring }}
{{- $job := include "rendergate.job" . }}
{{- $file := .Files.Get "alerts/rules.yaml" | replace `job="rendergate"` (printf "job=%q" $job) | fromYaml }}
{{- $group := first $file.groups }}
{{- $rules := list }}
{{- $names := list }}
{{- range $rule := $group.rules }}
{{- $names = append $names $rule.alert }}
{{- $_ := mergeOverwrite $rule.labels $monitoring.alerts.labels }}
{{- with $monitoring.alerts.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (print . "#" (lower $rule.alert)) }}
{{- end }}
{{- if not (has $rule.alert $monitoring.alerts.disabled) }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- range $monitoring.alerts.disabled }}
{{- if not (has . $names) }}
{{- fail (printf "monitoring.alerts.disabled: %s is none of %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
{{- $kinds := list
  (dict "on" $monitoring.prometheusRule.enabled "apiVersion" "monitoring.coreos.com/v1" "kind" "PrometheusRule")
  (dict "on" $monitoring.vmRule.enabled "apiVersion" "operator.victoriametrics.com/v1beta1" "kind" "VMRule")
}}
{{- range $kinds }}
{{- if .on }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ include "rendergate.fullname" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "rendergate.labelsWith" (list $ $monitoring.labels) | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
