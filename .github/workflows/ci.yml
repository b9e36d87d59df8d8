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
      - run: scripts/test-image snowflake_id

  # The route for macOS in docs/installing.md.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - uses: Swatinem/rust-cache@v2
      - run: brew install postgresql@17 pkgconf
      - name: Install the extension, and run the demo's SQL
        run: |
          PG_CONFIG="$(brew --prefix postgresql@17)/bin/pg_config"
          export PG_CONFIG PGRX_PG_CONFIG_PATH="$PG_CONFIG"
          cargo install cargo-pgrx --version 0.18.1 --locked
          cargo pgrx install --release --pg-config "$PG_CONFIG"
          scripts/test-installed
