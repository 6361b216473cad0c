{{- $input := lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-input" .Release.Name) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-output
data:
  value: {{ dig "data" "value" "unset" $input | quote }}
  {{- with .Values.claim }}
  {{- $claim := lookup "objectstorage.k8s.io/v1alpha1" "BucketClaim" $.Release.Namespace . }}
  bucket: {{ dig "status" "bucketName" "" $claim | quote }}
  {{- end }}
