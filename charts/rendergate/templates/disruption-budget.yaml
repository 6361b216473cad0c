{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rendergate.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rendergate.selectorLabels" . | nindent 6 }}
{{- end }}
