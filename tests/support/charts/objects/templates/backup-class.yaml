apiVersion: backups.cozystack.io/v1alpha1
kind: BackupClass
metadata:
  name: {{ .Values.backupClass }}
spec:
  strategies:
    {{- range .Values.routes }}
    - application: { kind: {{ .application }} }
      strategyRef: { apiGroup: strategy.backups.cozystack.io, kind: {{ .kind }}, name: {{ .name }} }
    {{- end }}
