{{- define "rendergate.readVerbs" -}}
[get, list, watch]
{{- end -}}

{{- define "rendergate.forceVerbs" -}}
[get, list, watch{{ if not .Values.observe }}, patch{{ end }}]
{{- end -}}

{{/* What gates need: in the whole cluster, or in each of watchNamespaces. */}}
{{- define "rendergate.workRules" -}}
{{- $read := include "rendergate.readVerbs" . }}
{{- $force := include "rendergate.forceVerbs" . }}
{{- if .Values.gates.enabled }}
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: {{ $force }}
- apiGroups: ['']
  resources: [configmaps{{ if .Values.gates.readSecrets }}, secrets{{ end }}]
  verbs: {{ $read }}
- apiGroups: ['']
  resources: [events]
  verbs: [create]
{{- end }}
{{- if .Values.trace.enabled }}
- apiGroups: ['*']
  resources: ['*']
  verbs: {{ $read }}
- apiGroups: ['']
  resources: [serviceaccounts]
  verbs: [impersonate]
{{- end }}
{{- range .Values.rbac.read }}
- {{ toYaml . | indent 2 | trim }}
  verbs: {{ $read }}
{{- end }}
{{- range .Values.rbac.force }}
- {{ toYaml . | indent 2 | trim }}
  verbs: {{ $force }}
{{- end }}
{{- end -}}

{{/*
Takes (list $ name namespace), and binds the Role of that name; without a namespace, the ClusterRole.
A fourth item gives the kind of the role.
*/}}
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
  kind: {{ index (append . $kind) 3 }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rendergate.serviceAccount" $root | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end -}}
