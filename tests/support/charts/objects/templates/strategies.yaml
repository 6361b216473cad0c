{{- $claim := lookup "objectstorage.k8s.io/v1alpha1" "BucketClaim" .Values.claim.namespace .Values.claim.name }}
{{- with $bucket := dig "status" "bucketName" "" $claim }}
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata:
  name: cozy-default
  namespace: {{ $.Values.veleroNamespace }}
spec:
  provider: aws
  objectStorage: { bucket: {{ $bucket }} }
{{- range $.Values.routes }}
---
apiVersion: strategy.backups.cozystack.io/v1alpha1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  annotations: { bucket: {{ $bucket }} }
spec:
  template: {{ toJson .template }}
{{- end }}
{{- end }}
