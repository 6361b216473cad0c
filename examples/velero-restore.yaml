# No force while Velero restores, as the inputs and the objects come back in no useful order.
# The release, its input and its object are placeholders: copy `restoring` and `when` into a gate of your own.
#
# The permissions that it needs, as chart values:
#   rbac:
#     read:
#       - {apiGroups: [velero.io], resources: [restores]}
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: shop-config
spec:
  target:
    namespace: shop
    name: shop
  given:
    database:
      kind: Secret
      name: database
      keys: [password]
    restoring:
      apiGroup: velero.io
      kind: Restore
      namespace: '*'
      selector: {}
      where: self.?status.?phase.orValue("") == "InProgress"
  when: size(given.restoring) == 0
  expect:
    - kind: Secret
      name: shop-config
