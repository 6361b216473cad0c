{{/* The backup gate's values with the defaults filled in, so that its variables and its RBAC rules agree. */}}
{{- define "rendergate.cozystack" -}}
{{- $gate := deepCopy .Values.cozystack -}}
{{- $provisioned := not (empty $gate.credentialsRelease.name) -}}
{{- if not $provisioned -}}
{{- $_ := set $gate.credentialsRelease "namespace" "" -}}
{{- else if not $gate.credentialsRelease.namespace -}}
{{- fail "cozystack.credentialsRelease has a name but no namespace" -}}
{{- end -}}
{{- range $key, $stock := dict "cosiSecret" "bucket-cozy-backups-system" "bucketClaim" "bucket-cozy-backups" -}}
{{- if not (hasKey $gate $key) -}}
{{- $_ := set $gate $key (ternary $stock "" $provisioned) -}}
{{- end -}}
{{- end -}}
{{- toYaml $gate -}}
{{- end -}}

{{- define "rendergate.cozystackEnv" -}}
{{- with include "rendergate.cozystack" . | fromYaml -}}
- { name: BACKUP_STORAGE_SECRET_NAMESPACE, value: {{ quote .sourceSecret.namespace }} }
- { name: BACKUP_STORAGE_SECRET_NAME, value: {{ quote .sourceSecret.name }} }
- { name: BACKUP_DEFAULT_OBJECTS_BACKUPCLASS, value: {{ quote .backupClass }} }
- { name: BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAMESPACE, value: {{ quote .objectsRelease.namespace }} }
- { name: BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAME, value: {{ quote .objectsRelease.name }} }
- { name: BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE, value: {{ quote .veleroNamespace }} }
- { name: BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE, value: {{ quote .credentialsRelease.namespace }} }
- { name: BACKUP_CREDENTIALS_HELMRELEASE_NAME, value: {{ quote .credentialsRelease.name }} }
- { name: BACKUP_COSI_SECRET_NAME, value: {{ quote .cosiSecret }} }
- { name: BACKUP_BUCKETCLAIM_NAME, value: {{ quote .bucketClaim }} }
{{- end -}}
{{- end -}}
