{{- if .Values.networkPolicy.enabled }}
{{- $egress := .Values.networkPolicy.egress }}
{{- $flux := include "rendergate.flux" . | fromYaml }}
{{- range list (and .Values.trace.enabled $flux.artifactPort) (and .Values.eventsAddr $flux.eventsPort) | compact | uniq }}
{{- $rule := dict "ports" (list (dict "protocol" "TCP" "port" (int .))) }}
{{- /* No selector matches a pod on the host's network. */}}
{{- if not $flux.hostNetwork }}
{{- $_ := set $rule "to" (list (dict "namespaceSelector" dict)) }}
{{- end }}
{{- $egress = append $egress $rule }}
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
