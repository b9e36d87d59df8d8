name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        pg: [14, 15, 16, 17, 18]
    env:
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.pg }}/bin/pg_config
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          key: pg${{ matrix.pg }}
      - uses: mamba-org/setup-micromamba@v2
      - name: Install PostgreSQL ${{ matrix.pg }} from the PostgreSQL project's repository
        run: |
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo apt-get install -y postgresql-${{ matrix.pg }} postgresql-server-dev-${{ matrix.pg }}
      - run: make lint
      - run: make test
      - run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: snowflake_id-pg${{ matrix.pg }}
          path: dist/
          if-no-files-found: error

  docker:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag snowflake_id .
      - run: docker run --detach --name db --env POSTGRES_PASSWORD=secret snowflake_id -c snowflake_id.worker_id=1
      # The image first runs a temporary server, which does not listen on TCP.
      - run: timeout 60 sh -c 'until docker exec db pg_isready --host 127.0.0.1; do sleep 1; done'
      - run: |
          docker exec --interactive db psql --username postgres --set ON_ERROR_STOP=1 \
            --command 'CREATE EXTENSION snowflake_id' --file - <examples/demo.sql
