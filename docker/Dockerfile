# From the repository's root:
#
#   docker build -f docker/Dockerfile -t mindc .                       the compiler alone
#   docker build -f docker/Dockerfile -t mindc-dev --target dev .      LLVM, Rust and the sources, for `make test`

# Debian 12 with Rust 1.95 or later on PATH, and plain Debian 12.
ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS dev
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build link test && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY . .
RUN make build
CMD ["make", "test"]

FROM ${BASE_IMAGE} AS mindc
COPY --from=dev /src/target/release/mindc /usr/local/bin/
COPY --from=dev /src/examples /usr/local/share/mindc/examples
COPY LICENSE /usr/local/share/mindc/
WORKDIR /work
ENTRYPOINT ["mindc"]
CMD ["--help"]
