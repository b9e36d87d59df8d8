name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check-tag:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: scripts/check-tag "$GITHUB_REF_NAME"

  # Built on Debian 12, so that the packages need no newer glibc or OpenSSL than it has.
  build:
    needs: check-tag
    strategy:
      matrix:
        pg: [14, 15, 16, 17, 18]
        arch: [amd64, arm64]
    runs-on: ${{ matrix.arch == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # The tests kill servers, and something must reap the orphaned processes.
      options: --init --shm-size 1g
    env:
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.pg }}/bin/pg_config
      DEBIAN_FRONTEND: noninteractive
    steps:
      - uses: actions/checkout@v4
      - name: Install PostgreSQL ${{ matrix.pg }} from the PostgreSQL project's repository
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends postgresql-common
          /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          apt-get install --yes --no-install-recommends postgresql-${{ matrix.pg }}
      # The checkout belongs to the runner's user, and one test clones it.
      - run: git config --global --add safe.directory '*'
      - run: make test-core test-cluster package
      - uses: actions/upload-artifact@v4
        with:
          name: packages-pg${{ matrix.pg }}-${{ matrix.arch }}
          path: dist/
          if-no-files-found: error

  # On a Debian 12 that has PostgreSQL and none of the build's tools.
  install:
    needs: build
    strategy:
      matrix:
        pg: [14, 15, 16, 17, 18]
        arch: [amd64, arm64]
    runs-on: ${{ matrix.arch == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 15
    container: postgres:${{ matrix.pg }}-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: packages-pg${{ matrix.pg }}-${{ matrix.arch }}
          path: dist
      - run: scripts/test-packages dist/*.deb dist/*.tar.gz

  # Each processor builds and tests its own image. The last job joins them under one tag.
  image:
    needs: install
    strategy:
      matrix:
        pg: [14, 15, 16, 17, 18]
        arch: [amd64, arm64]
    runs-on: ${{ matrix.arch == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-pg${{ matrix.pg }}-${{ matrix.arch }}"
          docker build --build-arg PG=${{ matrix.pg }} --tag "$image" .
          scripts/test-image "$image"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: packages-*
          merge-multiple: true
          path: dist
      - run: scripts/release-files
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish one image for both processors
        run: |
          for pg in 14 15 16 17 18; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-pg$pg"
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag \
            --notes "See [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md)."
