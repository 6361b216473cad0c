# Each HelmReleaseProxy of each Cluster API HelmChartProxy is Ready. Their names are generated, so a label finds
# them. The add-on provider has no way to be forced, so the gate only reports.
#
# The permissions that it needs, as chart values:
#   rbac:
#     read:
#       - {apiGroups: [addons.cluster.x-k8s.io], resources: [helmchartproxies, helmreleaseproxies]}
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: helm-addons
spec:
  mode: Observe
  target:
    apiGroup: addons.cluster.x-k8s.io
    kind: HelmChartProxy
    selector: {}
  given:
    proxies:
      apiGroup: addons.cluster.x-k8s.io
      kind: HelmReleaseProxy
      selector:
        matchExpressions:
          - { key: helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name, operator: Exists }
      where: self.metadata.labels["helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"] == target.metadata.name
  expect:
    - from: >-
        given.proxies.map(proxy,
          {"apiGroup": "addons.cluster.x-k8s.io", "kind": "HelmReleaseProxy", "name": proxy.metadata.name})
      where: self.?status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.status == "True")
