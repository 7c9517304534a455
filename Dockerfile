# The official Redis image, with bitmill loaded.
FROM rust:1.95-bookworm AS build
# Debian drops old versions from its mirrors, so a pinned one would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libclang-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM redis:8.8
# The image loads this folder's modules in order of name. Its RedisBloom must come before bitmill,
# since it cannot load once the BF.* names are taken.
COPY --from=build /source/target/release/libbitmill.so /usr/local/lib/redis/modules/zz-bitmill.so
