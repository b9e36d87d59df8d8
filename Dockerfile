# The official PostgreSQL image with snowflake_id. See docs/installing.md.
ARG PG=18

FROM rust:1.95-slim-bookworm AS rust

FROM postgres:${PG}-bookworm AS build
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates gcc libc6-dev make
COPY . /source
RUN make --directory /source install DESTDIR=/stage

FROM postgres:${PG}-bookworm
# A registry that is reached over TLS is checked against the system's root certificates.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /stage/usr /usr
