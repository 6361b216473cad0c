{{- if and .Values.rbac.create .Values.watchNamespaces }}
{{- $name := include "rendergate.fullname" . }}
{{- $flux := include "rendergate.flux" . | fromYaml }}
{{- range .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "rendergate.labels" $ | nindent 4 }}
rules: {{- include "rendergate.workRules" $ | nindent 2 }}
---
{{ include "rendergate.binding" (list $ $name .) }}
{{- end }}
{{- range $flux.sourceNamespaces }}
{{- if and $.Values.trace.enabled (not (has . $.Values.watchNamespaces)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-sources
  namespace: {{ quote . }}
  labels: {{- include "rendergate.labels" $ | nindent 4 }}
rules:
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts, ocirepositories, externalartifacts]
    verbs: {{ include "rendergate.readVerbs" $ }}
---
{{ include "rendergate.binding" (list $ (print $name "-sources") .) }}
{{- end }}
{{- end }}
{{- if and .Values.trace.enabled (not (has $flux.namespace .Values.watchNamespaces)) }}
---
# helm-controller's Deployment tells its version, its service accounts and its feature gates.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-flux-version
  namespace: {{ quote $flux.namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
{{ include "rendergate.binding" (list . (print $name "-flux-version") $flux.namespace) }}
{{- end }}
{{- end }}
