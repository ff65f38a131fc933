name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Node ${{ matrix.node }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        node: [20, 22, 24]
    container:
      # .ci/run installs Debian's packages.
      image: node:${{ matrix.node }}-bookworm
      # Some tests make namespaces and mounts, and the tests of orphans need an init that reaps them.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # Some tests build the last release from the history.
          fetch-depth: 0
      - name: Let git use the checkout, which another user owns
        run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
        env:
          TEST_THOROUGH: "1"

  macos:
    name: Node ${{ matrix.node }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
        node: [20, 24]
    env:
      # A keeper that fails its first self-test must fail the job, and not give way to the portable back end.
      HAWSER_CONTAINMENT: keeper
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - run: npm ci
      - run: npm run build -- --strict
      - run: node dist/lib/hawser.cjs doctor
      - run: node dist/lib/hawser.cjs doctor --self-test
      - run: npx vitest run --config vitest.macos.config.js
