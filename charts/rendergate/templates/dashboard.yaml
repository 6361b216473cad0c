{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rendergate.fullname" $ }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- include "rendergate.labelsWith" (list $ .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- ($.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
