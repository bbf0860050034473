# Tries your next Kubernetes upgrade on a kind cluster that runs your manifests.
# Copy it to .github/workflows/, and set the four values under `env`.
# It passes actionlint, and its commands after the install have run against kind, but it has not run on GitHub.
name: Try the Kubernetes upgrade

on:
  workflow_dispatch:
  pull_request:
    paths: [manifests/**]

permissions:
  contents: read

env:
  KUBEROLL: ./vendor/kuberoll-0.1.0.tgz # from `npm pack`; or a git URL, as git+https://HOST/kuberoll.git#COMMIT
  FROM: v1.32.3 # a tag of kindest/node
  TO: "1.33"
  MANIFESTS: manifests/

defaults:
  run:
    shell: bash

jobs:
  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: helm/kind-action@v1
        with:
          version: v0.31.0
          install_only: true

      - name: Install kuberoll
        run: |
          npm install --prefix "$RUNNER_TEMP/kuberoll" "$KUBEROLL"
          echo "$RUNNER_TEMP/kuberoll/node_modules/.bin" >>"$GITHUB_PATH"

      - name: Make the cluster
        run: |
          kind create cluster --name trial --image "kindest/node:$FROM" --config - <<YAML
          kind: Cluster
          apiVersion: kind.x-k8s.io/v1alpha4
          nodes: [{ role: control-plane }, { role: worker }, { role: worker }]
          YAML
          kubectl wait --for=condition=Ready nodes --all --timeout=5m

      - name: Apply the manifests
        run: |
          kubectl apply --recursive --filename "$MANIFESTS"
          kubectl wait --for=condition=Available deployments --all --all-namespaces --timeout=10m

      # A blocker fails this step, and is at the top of the summary.
      - name: Plan
        run: kuberoll plan -i kind:trial --to "$TO" --markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Upgrade
        id: upgrade
        run: kuberoll upgrade -i kind:trial --to "$TO" --yes --report "$RUNNER_TEMP/report.html"

      - name: Write the outcome
        if: ${{ !cancelled() && steps.upgrade.outcome != 'skipped' }}
        env:
          OUTCOME: ${{ steps.upgrade.outcome }}
        run: |
          {
            printf '## Outcome: %s\n\n' "$OUTCOME"
            kuberoll status -i kind:trial 2>&1 | sed 's/^/    /'
          } >>"$GITHUB_STEP_SUMMARY"

      # The report alone: the run's folder also has backups, which hold the cluster's Secrets.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.upgrade.outcome != 'skipped' }}
        with:
          name: kuberoll-report
          path: ${{ runner.temp }}/report.html
