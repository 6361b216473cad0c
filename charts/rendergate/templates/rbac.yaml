{{- if .Values.rbac.create }}
{{- $name := include "rendergate.fullname" . }}
{{- $read := include "rendergate.readVerbs" . }}
{{- $force := include "rendergate.forceVerbs" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # For rendergate.dev/pause on a Namespace.
  - apiGroups: ['']
    resources: [namespaces]
    verbs: {{ $read }}
  {{- if .Values.gates.enabled }}
  - apiGroups: [rendergate.dev]
    resources: [clustergates]
    verbs: {{ $read }}
  - apiGroups: [rendergate.dev]
    resources: [clustergates/status]
    verbs: [patch]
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
  - {{ toYaml . | indent 4 | trim }}
    verbs: {{ $read }}
  {{- end }}
  {{- range .Values.rbac.force }}
  - {{ toYaml . | indent 4 | trim }}
    verbs: {{ $force }}
  {{- end }}
---
{{ include "rendergate.binding" (list . $name "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "rendergate.lease" . | quote }}]
    verbs: [get, update]
---
{{ include "rendergate.binding" (list . (print $name "-lease") .Release.Namespace) }}
{{- if .Values.gates.enabled }}
---
# The control plane fills in the rules.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-aggregated
  labels: {{- include "rendergate.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rendergate.dev/aggregate-to-controller: 'true'
---
{{ include "rendergate.binding" (list . (print $name "-aggregated") "") }}
{{- end }}
{{- end }}
