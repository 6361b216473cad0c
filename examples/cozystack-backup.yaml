# Cozystack's default backup objects, which are skipped while the platform's bucket has no name.
# `rendergate run --cozystack` covers the same release, and the credentials before it.
#
# The permissions that it needs, as chart values:
#   rbac:
#     read:
#       - {apiGroups: [objectstorage.k8s.io], resources: [bucketclaims]}
#       - {apiGroups: [backups.cozystack.io], resources: [backupclasses]}
#       - {apiGroups: [strategy.backups.cozystack.io], resources: ['*']}
#       - {apiGroups: [velero.io], resources: [backupstoragelocations]}
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: backup-objects
spec:
  target:
    namespace: cozy-backup-controller
    name: backupstrategy-controller
  given:
    claim:
      apiGroup: objectstorage.k8s.io
      kind: BucketClaim
      namespace: tenant-root
      name: bucket-cozy-backups
      where: self.?status.?bucketName.orValue("") != ""
    class:
      apiGroup: backups.cozystack.io
      kind: BackupClass
      name: cozy-default
  expect:
    - from: given.class.spec.strategies.map(s, s.strategyRef)
    - apiGroup: velero.io
      kind: BackupStorageLocation
      namespace: cozy-velero
      name: cozy-default
