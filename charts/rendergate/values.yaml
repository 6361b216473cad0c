# docs/install.md explains these values, and values.schema.json checks them.

image:
  # No image is published: build one, push it, and name it here.
  repository: rendergate
  # Empty means the chart's appVersion, followed by -trace if trace.enabled.
  tag: ''
  # If set, it is used instead of the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Report what would be forced, but force nothing. The controller gets no permission to patch targets.
observe: false

# Only select targets in these namespaces, with a Role in each instead of cluster-wide permissions. Empty means all.
watchNamespaces: []

# Follow a release's spec.kubeConfig into its cluster. The controller must be able to read that Secret.
remoteClusters:
  enabled: false

# The built-in Cozystack backup gate. The defaults are the names in a standard Cozystack.
cozystack:
  enabled: false
  backupClass: cozy-default
  # The Secret with the bucket's name and keys.
  sourceSecret:
    namespace: tenant-root
    name: bucket-cozy-backups-system-credentials
  # The HelmRelease that renders the strategies.
  objectsRelease:
    namespace: cozy-backup-controller
    name: backupstrategy-controller
  # The HelmRelease that renders the source Secret. With external S3, set the name to ''.
  credentialsRelease:
    namespace: tenant-root
    name: bucket-cozy-backups-system
  # Set to '' to leave Velero unchecked.
  veleroNamespace: cozy-velero
  # The inputs to wait for, in the source Secret's namespace; '' waits for none.
  # Unset, they have these names if there is a credentials release, and are '' otherwise.
  # cosiSecret: bucket-cozy-backups-system
  # bucketClaim: bucket-cozy-backups

# ClusterGate resources.
gates:
  enabled: true
  # Only one release in a cluster may install the CRDs.
  installCRD: true
  # Reject a gate whose author may not read and patch what the controller may. Needs Kubernetes 1.30.
  admissionPolicy: true
  # Let gates read Secrets in every namespace.
  readSecrets: true
  # Only use the gates with these labels, in kubectl's -l syntax.
  watchLabelSelector: ''

# Find a chart's lookups by rendering it. The controller may then read everything, and impersonate any service account.
trace:
  enabled: false
  # Overrides helm-controller's --default-service-account, which is otherwise read from its Deployment. '-' means none.
  defaultServiceAccount: ''
  # helm-controller's own service account. Set it if that is in neither flux-system nor cozy-fluxcd.
  # fluxServiceAccount: flux-system/helm-controller
  # The next two default to a standard Flux, as shown. On Cozystack (cozystack.enabled is set, or the cluster serves
  # cozystack.io/v1alpha1) they default to [cozy-system] and 9790.
  # With watchNamespaces: other namespaces that hold the releases' Flux sources. Only sources may be read there.
  # sourceNamespaces: [flux-system]
  # The pod port on which Flux serves charts, for the NetworkPolicies.
  # artifactPort: 9090
  # How long one run of helm or kustomize may take.
  renderTimeout: 2m
  # The ClusterGate for HelmReleases labelled rendergate.dev/trace=enabled.
  gate:
    enabled: true
    labels: {}
    # These are the gate's spec.mode, spec.trace.allow, spec.trace.deny, spec.trace.soak and spec.windows.
    mode: Force
    allow: [Add, Change, Restore]
    deny: []
    # How long one rendergate.dev/wave must stay Ready before the next is forced, such as 10m.
    soak: ''
    # How long the workloads that a force restarted must stay ready before its rollout goes on. Empty means 30s.
    minReady: ''
    # Such as {schedule: '0 22 * * mon-fri', duration: 2h, timeZone: Europe/Berlin}.
    windows: []
  # Opens the artifact port to rendergate, if Flux's NetworkPolicies close it. Cozystack's Flux needs no such policy.
  artifactPolicy:
    enabled: true
    namespace: flux-system
    podSelector:
      matchExpressions:
        - { key: app, operator: In, values: [source-controller, source-watcher] }
  # Used instead of `resources` when tracing is on. Two helm processes can run at once, with up to 512 MiB each.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1536Mi }

force:
  # A target can be forced `burst` times in a row, and then once per minInterval.
  burst: 3
  minInterval: 5m
  # The longest backoff after forces that repaired nothing.
  maxInterval: 1h
  # How many forced upgrades may run at once.
  maxConcurrent: 4

log:
  level: info
  encoding: json

# The status page has no login, so only localhost (kubectl port-forward) may read it. Set this for an authenticating
# proxy in another pod, and let only that proxy and Prometheus through networkPolicy.metricsFrom.
publicStatusPage: false

# The URL of Flux's notification-controller, which then gets the Events too.
eventsAddr: ''
# The name of the leader election Lease. Empty means the release's full name.
leaderElectionId: ''
extraArgs: []
extraEnv: []

rbac:
  create: true
  # Further kinds to read, such as {apiGroups: [velero.io], resources: [restores]}.
  read: []
  # Further kinds to read and patch, such as {apiGroups: [extensions.gardener.cloud], resources: [backupbuckets]}.
  force: []
  # With watchNamespaces, `read` and `force` apply only in those namespaces. List cluster-scoped kinds to read here.
  readClusterWide: []

serviceAccount:
  create: true
  name: ''
  annotations: {}

monitoring:
  # For the Prometheus operator.
  podMonitor: { enabled: false }
  prometheusRule: { enabled: false }
  # For the VictoriaMetrics operator.
  vmPodScrape: { enabled: false }
  vmRule: { enabled: false }
  # Labels on the four objects above, for the operator's selectors.
  labels: {}
  interval: 30s
  # The job label that the monitors set and the rules select. Empty means NAMESPACE/FULLNAME.
  job: ''
  alerts:
    # Labels on every alert; severity can be overridden.
    labels: {}
    # Names of alerts to leave out.
    disabled: []
    # Where your copy of docs/runbook.md is served. Each alert links to its section.
    runbookUrl: ''
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    namespace: ''
    labels: { grafana_dashboard: '1' }
    annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics port. An empty list means nobody.
  metricsFrom:
    - namespaceSelector: {}
  # DNS and the API server. Flux's ports are added for tracing and for eventsAddr.
  egress:
    - ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
        # OpenShift's DNS pods listen here, and a policy sees the pod's port.
        - { protocol: UDP, port: 5353 }
        - { protocol: TCP, port: 5353 }
        - { protocol: TCP, port: 443 }
        - { protocol: TCP, port: 6443 }

fullnameOverride: ''
replicaCount: 2
podDisruptionBudget:
  enabled: true
resources:
  requests: { cpu: 20m, memory: 96Mi }
  limits: { memory: 128Mi }
podLabels: {}
podAnnotations: {}
# The image has a user of its own. OpenShift picks another, and refuses a pod that names one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
# A constraint without a labelSelector selects this release's pods.
topologySpreadConstraints:
  - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway }
