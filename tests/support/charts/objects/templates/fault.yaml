{{- /* A test breaks the next upgrade through a lookup, since a change of values would itself cause one. */}}
{{- $fault := dig "data" "fault" "" (lookup "v1" "ConfigMap" .Release.Namespace "fault") }}
{{- if eq $fault "render" }}
{{- fail (printf "cannot render with the password %s" .Values.password) }}
{{- else if eq $fault "apply" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: refused
  annotations: { helm.sh/hook: pre-upgrade }
data:
  not a valid key: ""
{{- end }}
