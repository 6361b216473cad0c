{{- if and .Values.rbac.create .Values.watchNamespaces }}
{{- $name := include "rendergate.fullname" . }}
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
{{- range .Values.trace.sourceNamespaces }}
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
{{- end }}
