{{- if .Values.networkPolicy.enabled }}
{{- $egress := .Values.networkPolicy.egress }}
{{- if or .Values.trace.enabled .Values.eventsAddr }}
{{- /* Artifacts and notification-controller's events are both on pod port 9090. */}}
{{- $egress = append $egress (fromYaml "{to: [{namespaceSelector: {}}], ports: [{protocol: TCP, port: 9090}]}") }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "rendergate.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "rendergate.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - { protocol: TCP, port: 8080 }
  {{- end }}
  egress: {{- toYaml $egress | nindent 4 }}
{{- end }}
