{{- range keys .Values.users }}
{{- with lookup "v1" "Secret" $.Release.Namespace (print $.Values.bucketName "-" .) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .metadata.name }}-credentials
data:
  info: {{ required "the COSI Secret is still empty" (dig "data" "BucketInfo" "" .) }}
{{- end }}
{{- end }}
