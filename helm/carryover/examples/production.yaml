# TLS to the stores in the namespace `data`, an Ingress, autoscaling and monitoring. It needs the
# Prometheus operator, and KEDA once extraction is on. A route is ready, but extraction is off.
#
# No key has these hashes. Put in those that `carryover key new` prints.
config:
  tenants:
    - id: acme
      keys:
        - principal: ci
          key_sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      budget: { monthly: "200" }
  admin:
    keys:
      - role: worker
        key_sha256: "1111111111111111111111111111111111111111111111111111111111111111"
      - role: finance
        key_sha256: "2222222222222222222222222222222222222222222222222222222222222222"
  extractor:
    enabled: false
    routes:
      - name: small
        protocol: openai-chat
        base_url: https://api.openai.com/v1
        model: your-small-model
        api_key_env: EXTRACTOR_API_KEY
        price: { input: "0.15", cache_read: "0.075", output: "0.60" }
  nats:
    ca_file: /run/carryover/nats/ca.crt
    replicas: 3
  redis:
    ca_file: /run/carryover/redis/ca.crt
  telemetry:
    otlp_endpoint: http://collector.monitoring:4318
    sample_ratio: 0.1

secrets:
  # It ends with ?sslmode=verify-full&sslrootcert=/run/carryover/postgres/ca.crt
  databaseUrl: { name: carryover-database, key: url }
  apiKeys:
    EXTRACTOR_API_KEY: { name: carryover-providers, key: openai }
  files: { nats: nats-ca, redis: redis-ca, postgres: postgres-ca }

gateway:
  autoscaling: { enabled: true, minReplicas: 3 }
extractor:
  autoscaling:
    enabled: true
    kind: keda
    keda: { prometheusUrl: "http://prometheus-operated.monitoring:9090" }

ingress:
  enabled: true
  className: nginx
  host: carryover.example.com
  tlsSecret: carryover-tls
  # Requests are large, and replies are streams that may be silent for minutes.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"

networkPolicy:
  from:
    agents:
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: ingress-nginx }
  to:
    redis: &data
      peers:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: data }
    nats: *data
    postgres: *data

monitoring:
  serviceMonitor: { enabled: true }
  rules: { enabled: true }
  dashboard: { enabled: true }
