# A BackupBucket that Succeeded has the Secret that its status names; otherwise it is reconciled again.
# Whether that brings the Secret back depends on the provider. provider-local, for one, does not recreate it.
#
# The permissions that it needs, as chart values:
#   rbac:
#     force:
#       - {apiGroups: [extensions.gardener.cloud], resources: [backupbuckets]}
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: backup-bucket-secrets
spec:
  target:
    apiGroup: extensions.gardener.cloud
    kind: BackupBucket
    where: self.?status.?generatedSecretRef.hasValue()
  when: target.status.?lastOperation.state.orValue("") == "Succeeded"
  expect:
    - from: >-
        [{"kind": "Secret",
          "namespace": target.status.generatedSecretRef["namespace"],
          "name": target.status.generatedSecretRef.name}]
