# The three services, with one tenant. The Secret `carryover` holds secret, redis-url, nats-url and
# database-url.
config:
  tenants:
    - id: acme
      # No key has this hash. Put in the one that `carryover key new` prints.
      key_sha256: "0000000000000000000000000000000000000000000000000000000000000000"
