{{- if and .Values.rbac.create .Values.trace.enabled }}
{{- $name := print (include "rendergate.fullname" .) "-records" }}
# The controller keeps ReleaseTraces under `observe` too: they change no release.
{{- range .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" (empty .) }}
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rendergate.labels" $ | nindent 4 }}
rules:
  - apiGroups: [rendergate.dev]
    resources: [releasetraces]
    verbs: [get, list, watch, create, update, delete]
---
{{ include "rendergate.binding" (list $ $name .) }}
{{- end }}
---
# `edit` and `admin` inherit this from `view`. They get no right to write, since a record decides what is held.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- include "rendergate.labelsWith" (list . (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 4 }}
rules:
  - apiGroups: [rendergate.dev]
    resources: [releasetraces]
    verbs: {{ include "rendergate.readVerbs" . }}
{{- end }}
