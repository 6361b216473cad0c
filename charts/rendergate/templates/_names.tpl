{{- define "rendergate.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-rendergate" .Release.Name) (contains "rendergate" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "rendergate.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "rendergate.fullname" .) -}}
{{- end -}}

{{- define "rendergate.lease" -}}
{{- .Values.leaderElectionId | default (include "rendergate.fullname" .) -}}
{{- end -}}

{{- define "rendergate.job" -}}
{{- .Values.monitoring.job | default (printf "%s/%s" .Release.Namespace (include "rendergate.fullname" .)) -}}
{{- end -}}

{{- define "rendergate.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{ .repository }}:{{ .tag | default (print $.Chart.AppVersion (ternary "-trace" "" $.Values.trace.enabled)) }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "rendergate.selectorLabels" -}}
app.kubernetes.io/name: rendergate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rendergate.labels" -}}
{{ include "rendergate.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end -}}

{{/* Takes (list $ extraLabels). The chart's own labels win, as its selectors depend on them. */}}
{{- define "rendergate.labelsWith" -}}
{{- merge (include "rendergate.labels" (first .) | fromYaml) (last .) | toYaml -}}
{{- end -}}
