{{- with lookup "v1" "Secret" .Release.Namespace "database" }}
apiVersion: v1
kind: Secret
metadata:
  name: shop-config
data:
  password: {{ .data.password }}
{{- end }}
