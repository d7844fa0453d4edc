# Build the image from the Dockerfile, and push it where the cluster can pull it.
image:
  repository: carryover
  tag: "" # the chart's appVersion
  digest: "" # sha256:…, in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

fullnameOverride: ""

# Carryover's configuration file, key for key (docs/configuration.md). It needs at least one tenant.
# The chart sets the listeners, `drain` and `ledger.url`, and refuses keys that hold a secret.
config:
  tenants: []
  continuity:
    enabled: true
  extractor:
    enabled: false # true sends redacted text to config.extractor.routes, and bills for it
  gateway:
    threads: 4 # with no CPU limit, a pod would otherwise start one for each of the node's CPUs, up to 16

# References to Secrets that you create. Each takes a `key`, and a `name` if it is not in the
# Secret of `secrets.name`. A service is given only those that it uses.
secrets:
  name: carryover
  signing: { key: secret } # `openssl rand -hex 32`
  previous: { key: previous-secrets } # `[old, older]`; the only one that may be absent
  redisUrl: { key: redis-url }
  natsUrl: { key: nats-url }
  databaseUrl: { key: database-url }
  workerKey: { key: worker-key } # its hash is in config.admin.keys, with the role `worker`
  # By the name in an `api_key_env`. One that is not listed is read from the key of that name.
  apiKeys: {}
  # By header, for the collector of config.telemetry.
  telemetryHeaders: {}
  # Secrets of certificates and credentials files, mounted at /run/carryover/nats and so on.
  files:
    nats: ""
    redis: ""
    postgres: ""

# How long a stopping process may finish its streams and jobs. Keep it above extractor.timeout.
drainSeconds: 120
# How long a stopping gateway or ledger still accepts connections, while load balancers forget it.
preStopSeconds: 10
listenAddress: 0.0.0.0 # "::" in an IPv6 cluster
logLevel: "" # RUST_LOG

serviceAccount:
  create: true
  name: ""
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

# Each service also takes podLabels, podAnnotations, nodeSelector, tolerations, affinity,
# priorityClassName, topologySpreadConstraints, extraEnv, extraVolumes and extraVolumeMounts.
gateway:
  replicas: 2
  port: 8787
  adminPort: 8788
  # 5,000 open streams take 300 MB, beside gateway.inspection_mib and 64 MiB of readings.
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 768Mi }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70 }
  service:
    type: ClusterIP
    port: 8787
    annotations: {}

# The workers. They are idle until config.extractor.enabled is true.
extractor:
  deploy: true
  replicas: 2
  adminPort: 8788
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 256Mi }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  # On the queue's depth. It takes effect once config.extractor.enabled is true.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 20
    jobsPerWorker: 8
    kind: hpa # or keda
    hpa:
      metric: carryover_queue_messages # as your metrics adapter serves it
      matchLabels: {} # beside topic: jobs
    keda:
      prometheusUrl: ""
      authenticationRef: {}

ledger:
  deploy: true
  replicas: 2
  adminPort: 8788
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 256Mi }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 4, cpuPercent: 70 }

# To the gateway's proxy port only.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may connect, as NetworkPolicy peers. An empty list is nobody.
  from:
    agents: anywhere # the gateway's proxy port; `anywhere`, or a list
    finance: [] # the ledger's API, beside the workers and gateways
    console: [] # the gateways' admin port, with the branch API and the console; a chat's backend needs it
    monitoring: # every admin port
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: monitoring }
  # Where the services that use each may connect. `peers` is `anywhere`, or a list.
  to:
    dns: { peers: anywhere, ports: [53] }
    redis: { peers: anywhere, ports: [6379] }
    nats: { peers: anywhere, ports: [4222] }
    postgres: { peers: anywhere, ports: [5432] }
    # With no ports, those of the URLs in `config`.
    providers: { peers: anywhere, ports: [] }
    telemetry: { peers: anywhere, ports: [] }

monitoring:
  # The PromQL matchers of this release's series. The default fits the ServiceMonitor.
  selector: ""
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
    disabled: [] # names of alerts
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
    annotations: {}
