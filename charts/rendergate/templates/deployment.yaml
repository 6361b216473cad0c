{{- if not (or .Values.gates.enabled .Values.cozystack.enabled) }}
{{- fail "there is no gate to run: set gates.enabled or cozystack.enabled" }}
{{- end }}
{{- if and .Values.trace.enabled (not .Values.gates.enabled) }}
{{- fail "trace.enabled needs gates.enabled" }}
{{- end }}
{{- if and (or .Values.watchNamespaces (.Values.remoteClusters).enabled) (not .Values.gates.enabled) }}
{{- fail "watchNamespaces and remoteClusters.enabled need gates.enabled" }}
{{- end }}
{{- $selector := dict "matchLabels" (include "rendergate.selectorLabels" . | fromYaml) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rendergate.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rendergate.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  selector: {{- toYaml $selector | nindent 4 }}
  template:
    metadata:
      labels: {{- include "rendergate.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rendergate.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: rendergate
          image: {{ include "rendergate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --leader-elect=true
            - --leader-election-id={{ include "rendergate.lease" . }}
            - --log-level={{ .Values.log.level }}
            - --log-encoding={{ .Values.log.encoding }}
            - --force-burst={{ int .Values.force.burst }}
            - --min-force-interval={{ .Values.force.minInterval }}
            - --max-force-interval={{ .Values.force.maxInterval }}
            - --max-concurrent-forces={{ int .Values.force.maxConcurrent }}
            - --observe={{ .Values.observe }}
            - --cozystack={{ .Values.cozystack.enabled }}
            - --gates={{ .Values.gates.enabled }}
            {{- with .Values.gates.watchLabelSelector }}
            - {{ print "--watch-label-selector=" . | quote }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- if (.Values.remoteClusters).enabled }}
            - --remote-clusters=true
            {{- end }}
            {{- if .Values.publicStatusPage }}
            - --public-status-page=true
            {{- end }}
            {{- with .Values.eventsAddr }}
            - {{ print "--events-addr=" . | quote }}
            {{- end }}
            {{- if .Values.trace.enabled }}
            - --trace=true
            {{- with .Values.trace.renderTimeout }}
            - --render-timeout={{ . }}
            {{- end }}
            {{- with .Values.trace.defaultServiceAccount }}
            - --default-service-account={{ . }}
            {{- end }}
            {{- with (include "rendergate.flux" . | fromYaml).fluxServiceAccount }}
            - --flux-service-account={{ . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or .Values.cozystack.enabled .Values.extraEnv }}
          env:
            {{- if .Values.cozystack.enabled }}
            {{- include "rendergate.cozystackEnv" . | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - { name: metrics, containerPort: 8080, protocol: TCP }
            - { name: probes, containerPort: 8081, protocol: TCP }
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- ternary .Values.trace.resources .Values.resources .Values.trace.enabled | toYaml | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if .Values.trace.enabled }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
          {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toJson }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
