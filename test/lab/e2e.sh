#!/usr/bin/env bash
# Builds kuberoll and runs the end-to-end tests on a new lab, which takes this script's options: see `lab up`.
set -euo pipefail
cd "$(dirname "$0")/../.."
lab=test/lab/lab

KUBEROLL_E2E_INVENTORY=$($lab inventory)
export KUBEROLL_E2E_INVENTORY KUBEROLL_E2E_TO=${KUBEROLL_E2E_TO:-1.33.4}
npm run build
trap '$lab down' EXIT
$lab up "$@"
$lab probe --no-drops npm run test:e2e
$lab verify "$KUBEROLL_E2E_TO"
