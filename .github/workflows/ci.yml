name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      matrix:
        node: [20, 22]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci && npm test
      - run: npm run lint

  kind:
    name: Upgrade a kind cluster
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - run: npm ci
      - uses: helm/kind-action@v1
        with:
          version: v0.27.0
          cluster_name: kuberoll
          config: inventories/examples/kind/cluster.yml
      - name: Wait for the nodes
        run: kubectl wait --for=condition=Ready nodes --all --timeout=5m
      - name: Find the nodes by their labels
        run: node dist/cli/main.js inventory -i kind:kuberoll
      - name: Upgrade them with binaries from dl.k8s.io
        run: npm run test:e2e
        env:
          KUBEROLL_E2E_INVENTORY: inventories/examples/kind/hosts.ini
          KUBEROLL_E2E_TO: 1.33.4
      - name: Collect the cluster's logs
        if: failure()
        run: kind export logs --name kuberoll "$RUNNER_TEMP/kind-logs"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: kind-logs
          path: ${{ runner.temp }}/kind-logs
