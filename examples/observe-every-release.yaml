# Traces every HelmRelease, labelled or not, and only reports. It needs `rendergate run --trace`.
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: observe-every-release
spec:
  mode: Observe
  target:
    selector: {}
  trace: {}
