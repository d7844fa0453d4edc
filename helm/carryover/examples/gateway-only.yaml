# The local tier alone, which needs only Redis. The Secret `carryover` holds secret and redis-url.
config:
  tenants:
    - id: acme
      # No key has this hash. Put in the one that `carryover key new` prints.
      key_sha256: "0000000000000000000000000000000000000000000000000000000000000000"
extractor:
  deploy: false
ledger:
  deploy: false
