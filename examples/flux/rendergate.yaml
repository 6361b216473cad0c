# rendergate with tracing, installed by Flux. Set the url, and commit this file or apply it.
apiVersion: v1
kind: Namespace
metadata:
  name: rendergate
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: rendergate
  namespace: rendergate
spec:
  interval: 1h
  # Where the chart was pushed. It names its own images. The copy of this file in a release has the address filled in.
  url: oci://YOUR-REGISTRY/charts/rendergate
  ref:
    tag: 0.4.0
  # Hands helm-controller the chart as it was packaged. By default the layer is unpacked and filtered.
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: rendergate
  namespace: rendergate
spec:
  interval: 1h
  chartRef:
    kind: OCIRepository
    name: rendergate
  # The chart creates its CRD as a template, so that upgrades reach it, and then a ClusterGate in a hook.
  # A persistent client keeps the list of kinds that it read before the install, and renews it only for a crds/ folder.
  # Without this line, the first install ends in: no matches for kind "ClusterGate".
  persistentClient: false
  values:
    # Reports what it would force, and has no permission to patch. Remove this when you agree with the status page.
    observe: true
    # Traces the HelmReleases labelled rendergate.dev/trace=enabled. It may then read everything: see docs/install.md.
    trace:
      enabled: true
