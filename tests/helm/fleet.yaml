# Over examples/production.yaml, for pods that share one loopback with their provider.
config:
  upstreams:
    anthropic: http://provider:9000
    openai: http://provider:9000
    gemini: http://provider:9000
    chatgpt: http://provider:9000
  extractor:
    routes:
      - name: small
        protocol: openai-chat
        base_url: http://provider:9000/v1
        model: scripted
        api_key_env: EXTRACTOR_API_KEY
        price: { input: "0.15", output: "0.60" }
  nats:
    replicas: 1
  telemetry:
    otlp_endpoint: http://provider:9000
    sample_ratio: 1
secrets:
  telemetryHeaders:
    x-token: { key: collector-token }
gateway:
  adminPort: 8789
extractor:
  adminPort: 8790
