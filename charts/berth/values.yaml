image:
  # The name under which ./dev package saves the image. A released chart has the released image here.
  repository: localhost/berth
  # By default the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # amd64 or arm64, if the image has only that one. ./dev package sets it.
  architecture: ""
imagePullSecrets: []

# One replica leads the pools, and all serve the webhooks.
replicas: 2

# Act, and have rights, in these namespaces only. They must exist. Empty: all.
namespaces: []
# With such a list: where pools may keep their Secrets, besides the release's namespace.
secretNamespaces: []
# The vaults at which a pool may have Berth sign in as itself, such as [https://vault.example.com].
vaults: []

pools:
  # False gives a webhook-only install: no CRDs, priority classes or rights over pods.
  enabled: true
  # The rights that the Kubernetes container modes need, pods/exec among them.
  containerHooks: true
  # The webhook that makes a drain wait for a starting runner or workflow pod, where the eviction policy alone would
  # make it fail. It needs arch.enabled.
  guardEvictions: true

# Not with a list of namespaces.
nodeGroups:
  enabled: true
  # RBAC rules for targets that are not Cluster API's.
  extraRules: []

arch:
  # Look up images' architectures, for pools and for the webhook.
  enabled: true
  # Place all other pods by architecture too.
  webhook: true
  excludeNamespaces: []
  # Such as [amd64, arm64]. Empty: all.
  schedulable: []
  preferred: ""
  evictIncompatiblePods: false

webhook:
  # A kubernetes.io/tls Secret for the Service RELEASE-webhook. Empty: Berth issues and rotates its own.
  certificateSecret: ""
  # Who signed it, as PEM; or have it injected, with an annotation such as cert-manager.io/inject-ca-from.
  caBundle: ""
  # With such a Secret: the key in the webhook's path, 32 or more lower-case letters and digits. Empty: a new one each time
  # that the chart is rendered.
  callerKey: ""
  annotations: {}

# Where GitHub delivers workflow_job events, for pools with demand.webhook.
jobWebhook:
  enabled: true
  service:
    type: ClusterIP
    annotations: {}
  ingress:
    # Empty: no Ingress.
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}

# Job records. They have a pod of their own, so that no volume holds up the operator's.
history:
  # False: the leader keeps the latest in its memory, for its dashboard.
  enabled: true
  # At least 7d.
  keep: 90d
  maxRecords: 5000000
  # Among clusters that share a database. Empty: from the UID of the namespace kube-system.
  clusterName: ""
  # The nodes' labels that prices may go by. Empty: the instance type, the architecture and whether it is a spot node.
  nodeLabels: []
  # For the cost on the dashboard, as in the file of `berth usage --prices`: {currency: USD, hourly: {cpu: 0.032}}.
  prices: {}
  # For SQLite. A million records take about 1.7 GB.
  storage:
    # Empty: the default class. If the cluster has none, the pod is left out, and pools say so.
    className: ""
    size: 10Gi
  # Instead: a Secret in the release's namespace whose key `url` is a postgresql:// URL.
  postgresSecret: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# A collector that takes OTLP over HTTP, such as http://otel-collector.monitoring:4318. Empty: no traces.
tracing:
  endpoint: ""

networkPolicy:
  enabled: true
  # Peers that may scrape the metrics: by default every pod but those of pools. Empty: anybody.
  metricsFrom:
    - namespaceSelector: {}
      podSelector:
        matchExpressions: [{key: berth.dev/pool, operator: DoesNotExist}]
  # Peers that may reach the admission webhooks and the job records, such as the control plane's ipBlock. Empty: anybody.
  webhookFrom: []

crds:
  install: true
  # Leave them on uninstall. Deleting a CRD deletes every pool.
  keep: true
priorityClasses:
  install: true
# The admission policy that refuses to evict a job's pod while it is Pending.
evictionPolicy:
  install: true
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# Where the operator itself runs, in the words of a pool's placement.
placement:
  # Labels of the fixed nodes.
  eligibility: {}
  burst:
    # Stay off nodes with this label: with one of these values, or with any if none is listed.
    nodeLabelKey: ""
    nodeLabelValues: []
affinity: {}
tolerations: []
# Empty: prefer different nodes.
topologySpreadConstraints: []
priorityClassName: ""

# Made only for two replicas or more.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests: {cpu: 100m, memory: 128Mi}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

log:
  level: info
  format: json

monitoring:
  # For Prometheus to select the ServiceMonitor and the rules by.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 30s
  rules:
    enabled: false
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

podLabels: {}
podAnnotations: {}
# More flags for berth run.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
