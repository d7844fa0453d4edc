FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --locked --release --bin carryover \
    && cp target/release/carryover /carryover

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /carryover /usr/local/bin/carryover
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 8787 8788
ENTRYPOINT ["carryover"]
CMD ["--help"]
