{{- $flux := include "rendergate.flux" . | fromYaml }}
{{- $policy := .Values.trace.artifactPolicy }}
{{- /* Cozystack has no flux-system. Another namespace means that the user runs a Flux of their own there. */}}
{{- if and .Values.trace.enabled $policy.enabled (not (and (eq $flux.namespace "cozy-fluxcd") (eq $policy.namespace "flux-system"))) }}
{{- /*
The first policy that selects a pod closes all its other ports. So where Flux runs without policies, or
in another namespace, add none. Without a cluster to ask (helm template), assume Flux's defaults.
*/}}
{{- $found := lookup "networking.k8s.io/v1" "NetworkPolicy" $policy.namespace "" }}
{{- $closed := empty $found }}
{{- range $found.items }}
{{- $closed = or $closed (ne (dig "labels" "app.kubernetes.io/name" "" .metadata) "rendergate") }}
{{- end }}
{{- if $closed }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "rendergate.fullname" . }}-artifacts
  namespace: {{ quote $policy.namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  podSelector: {{- toYaml $policy.podSelector | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
          podSelector:
            matchLabels: {{- include "rendergate.selectorLabels" . | nindent 14 }}
        # Flux's own controllers, should this ever be the only policy.
        - podSelector: {}
      ports:
        - { protocol: TCP, port: {{ int $flux.artifactPort }} }
{{- end }}
{{- end }}
