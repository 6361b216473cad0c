{{- $monitoring := .Values.monitoring }}
{{- $monitors := list
  (dict "on" $monitoring.podMonitor.enabled "apiVersion" "monitoring.coreos.com/v1" "kind" "PodMonitor" "relabel" "relabelings")
  (dict "on" $monitoring.vmPodScrape.enabled "apiVersion" "operator.victoriametrics.com/v1beta1" "kind" "VMPodScrape" "relabel" "relabelConfigs")
}}
{{- range $monitors }}
{{- if .on }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ include "rendergate.fullname" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "rendergate.labelsWith" (list $ $monitoring.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rendergate.selectorLabels" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $monitoring.interval }}
      # A series' namespace label names its target. Without this, the pod's namespace would replace it.
      honorLabels: true
      {{ .relabel }}:
        - action: replace
          targetLabel: job
          replacement: {{ include "rendergate.job" $ | quote }}
{{- end }}
{{- end }}
