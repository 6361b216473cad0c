{{- define "rendergate.readVerbs" -}}
[get, list, watch]
{{- end -}}

{{- define "rendergate.forceVerbs" -}}
[get, list, watch{{ if not .Values.observe }}, patch{{ end }}]
{{- end -}}

{{/* Takes (list $ name namespace), and binds the Role of that name; without a namespace, the ClusterRole. */}}
{{- define "rendergate.binding" -}}
{{- $root := index . 0 -}}
{{- $name := index . 1 -}}
{{- $namespace := index . 2 -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rendergate.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rendergate.serviceAccount" $root | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end -}}
