{{- if and .Values.gates.enabled .Values.gates.admissionPolicy }}
{{- $name := print (include "rendergate.fullname" .) "-gate-authors" }}
# A gate reads and forces with the controller's permissions, so its author must have them already.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rendergate.dev]
        apiVersions: ['*']
        resources: [clustergates]
        operations: [CREATE, UPDATE]
  # One check each: an expression's cost limit leaves room for two at most.
  validations:
    {{- range list "get" "list" }}
    - expression: authorizer.group('*').resource('*').check('{{ . }}').allowed()
      message: the author of a ClusterGate must be allowed to {{ . }} every resource in every namespace
      reason: Forbidden
    {{- end }}
    {{- range $rule := prepend .Values.rbac.force (dict "apiGroups" (list "helm.toolkit.fluxcd.io") "resources" (list "helmreleases")) }}
    {{- range $group := $rule.apiGroups }}
    {{- range $rule.resources }}
    - expression: authorizer.group('{{ $group }}').resource('{{ . }}').check('patch').allowed()
      message: the author of a ClusterGate must be allowed to patch {{ . }}.{{ $group }} in every namespace
      reason: Forbidden
    {{- end }}
    {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
