{{- if .Values.rbac.create }}
{{- $name := include "rendergate.fullname" . }}
{{- $read := include "rendergate.readVerbs" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    {{- /* A plan compares the CRDs in a chart's crds folder with the cluster's. */}}
    verbs: [{{ if .Values.trace.enabled }}get, {{ end }}list, watch]
  {{- if .Values.trace.enabled }}
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  {{- end }}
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
  {{- end }}
  {{- range .Values.rbac.readClusterWide }}
  - {{ toYaml . | indent 4 | trim }}
    verbs: {{ $read }}
  {{- end }}
  {{- if not .Values.watchNamespaces }}
  {{- include "rendergate.workRules" . | nindent 2 }}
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
{{- range .Values.watchNamespaces | default (list "") }}
---
{{ include "rendergate.binding" (list $ (print $name "-aggregated") . "ClusterRole") }}
{{- end }}
{{- end }}
{{- end }}
