{{- $cosi := lookup "v1" "Secret" .Release.Namespace .Values.cosiSecret }}
{{- with dig "data" "BucketInfo" "" $cosi }}
{{- $bucket := (b64dec . | fromJson).spec }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Values.cosiSecret }}-credentials
stringData:
  accessKey: {{ quote $bucket.secretS3.accessKeyID }}
  secretKey: {{ quote $bucket.secretS3.accessSecretKey }}
  bucketName: {{ quote $bucket.bucketName }}
{{- end }}
