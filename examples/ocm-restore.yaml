# Says what an Open Cluster Management Restore lacks: a storage location that is Available, or a claim that a
# labelled ConfigMap stands for. A Restore cannot be forced, so the gate only reports.
#
# The permissions that it needs, as chart values:
#   rbac:
#     read:
#       - {apiGroups: [cluster.open-cluster-management.io], resources: [restores]}
#       - {apiGroups: [velero.io], resources: [backupstoragelocations]}
#       - {apiGroups: [''], resources: [persistentvolumeclaims]}
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: hub-restore
spec:
  mode: Observe
  target:
    apiGroup: cluster.open-cluster-management.io
    kind: Restore
    selector: {}
  given:
    available:
      apiGroup: velero.io
      kind: BackupStorageLocation
      selector: {}
      where: self.?status.?phase.orValue("") == "Available"
    markers:
      kind: ConfigMap
      namespace: '*'
      selector:
        matchExpressions:
          - { key: cluster.open-cluster-management.io/backup-pvc, operator: Exists }
  when: size(given.available) > 0
  expect:
    - from: >-
        given.markers.map(marker, {
          "kind": "PersistentVolumeClaim",
          "namespace": marker.metadata["namespace"],
          "name": marker.metadata.labels["cluster.open-cluster-management.io/backup-pvc"]})
