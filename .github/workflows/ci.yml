name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.build }}, Node ${{ matrix.node }}, Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        node: ["20", "22", "24"]
        kubernetes: ["1.34.3", "1.29.4"]
        build: [package]
        include:
          - { node: "24", kubernetes: "1.34.3", build: executable }
    env:
      TRUEUP_KUBERNETES_VERSION: ${{ matrix.kubernetes }}
      TRUEUP_TEST_BUILD: ${{ matrix.build }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: actions/cache@v4
        with:
          path: ~/.cache/trueup-tools
          key: programs-${{ runner.arch }}-${{ matrix.kubernetes }}-${{ hashFiles('tools/programs/packages.ts', 'tools/binary/platforms.ts') }}
      # .ci/run installs it only as root.
      - run: command -v tmux || { sudo apt-get update -qq && sudo apt-get install -y -qq tmux; }
      - run: .ci/run
      - run: npm run test:long
