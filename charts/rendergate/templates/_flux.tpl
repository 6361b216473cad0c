{{/*
Where Flux runs. Values that are unset follow the distribution: Cozystack runs all of Flux as one pod, on the
host's network, where no NetworkPolicy applies.
*/}}
{{- define "rendergate.flux" -}}
{{- $flux := dict "namespace" "flux-system" "sourceNamespaces" (list "flux-system") "artifactPort" 9090 "eventsPort" 9090 -}}
{{- if or .Values.cozystack.enabled (.Capabilities.APIVersions.Has "cozystack.io/v1alpha1") -}}
{{- $flux = dict "namespace" "cozy-fluxcd" "sourceNamespaces" (list "cozy-system") "artifactPort" 9790 "eventsPort" 9690 "hostNetwork" true -}}
{{- end -}}
{{- range $key, $value := pick .Values.trace "fluxServiceAccount" "sourceNamespaces" "artifactPort" -}}
{{- $_ := set $flux $key $value -}}
{{- end -}}
{{- $_ := set $flux "namespace" ($flux.fluxServiceAccount | default $flux.namespace | splitList "/" | first) -}}
{{- toYaml $flux -}}
{{- end -}}
