# It passes actionlint, but has not run on GitHub. `.ci/run` is the check with the lab.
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
    timeout-minutes: 30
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
      - run: npm run lint && npm run typecheck

  kind:
    name: Upgrade a kind cluster, and roll it back
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - uses: helm/kind-action@v1
        with:
          version: v0.31.0
          install_only: true
      - run: npm ci && npm install --global .
      - run: kind create cluster --config inventories/examples/kind/cluster.yml --wait 5m
      - run: kubectl wait --for=condition=Ready nodes --all --timeout=5m
      - name: Upgrade it, with binaries from dl.k8s.io
        run: npm run test:e2e
        env:
          KUBEROLL_E2E_INVENTORY: kind:kuberoll
          KUBEROLL_E2E_TO: 1.33.4
      - name: Roll it back
        run: |
          kuberoll rollback -i kind:kuberoll --accept minor-downgrade --yes
          kubectl wait '--for=jsonpath={.status.nodeInfo.kubeletVersion}=v1.32.3' nodes --all --timeout=0
      - name: Collect the cluster's logs
        if: failure()
        run: kind export logs --name kuberoll "$RUNNER_TEMP/kind-logs"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: kind-logs
          path: ${{ runner.temp }}/kind-logs
