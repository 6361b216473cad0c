{{- if and .Values.rbac.create .Values.cozystack.enabled }}
{{- $gate := include "rendergate.cozystack" . | fromYaml }}
{{- $name := print (include "rendergate.fullname" .) "-cozystack" }}
{{- $read := include "rendergate.readVerbs" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
rules:
  - apiGroups: [backups.cozystack.io]
    resources: [backupclasses]
    resourceNames: [{{ quote $gate.backupClass }}]
    verbs: {{ $read }}
  # The BackupClass decides which kinds and names these are.
  - apiGroups: [strategy.backups.cozystack.io]
    resources: ['*']
    verbs: {{ $read }}
  {{- if $gate.veleroNamespace }}
  # Not in a Role: without Velero, its namespace does not exist.
  - apiGroups: [velero.io]
    resources: [backupstoragelocations]
    resourceNames: [cozy-default]
    verbs: {{ $read }}
  {{- end }}
---
{{ include "rendergate.binding" (list . $name "") }}
{{- range $namespace := list $gate.sourceSecret.namespace $gate.objectsRelease.namespace $gate.credentialsRelease.namespace | compact | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "rendergate.labels" $ | nindent 4 }}
rules:
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  {{- if eq $namespace $gate.sourceSecret.namespace }}
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: {{ list $gate.sourceSecret.name $gate.cosiSecret | compact | toJson }}
    verbs: {{ $read }}
  {{- with $gate.bucketClaim }}
  - apiGroups: [objectstorage.k8s.io]
    resources: [bucketclaims]
    resourceNames: [{{ quote . }}]
    verbs: {{ $read }}
  {{- end }}
  {{- end }}
  {{- range list $gate.objectsRelease $gate.credentialsRelease }}
  {{- if eq $namespace .namespace }}
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    resourceNames: [{{ quote .name }}]
    verbs: {{ include "rendergate.forceVerbs" $ }}
  {{- end }}
  {{- end }}
---
{{ include "rendergate.binding" (list $ $name $namespace) }}
{{- end }}
{{- end }}
