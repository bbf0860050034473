#!/usr/bin/env bash
# Has real kind make the README's cluster on a new workstation, upgrades it with no settings, and rolls it back.
# shellcheck source=workstation/session.sh
source "$(dirname "$0")/workstation/session.sh"
kubectl() { there kubectl "$@"; }

start_workstation
build_image kind kindest/node:v1.32.3 --build-arg VERSION=1.32.3
there kind create cluster --config "$EXAMPLES/kind/cluster.yml" --wait 5m
start_workload
verify 1.32.3 3

kuberoll 3 run reboot -i kind:kuberoll --yes
says cannot-reboot
kuberoll 0 upgrade -i kind:kuberoll --to 1.33 --yes
verify 1.33.4 3
kuberoll 0 rollback -i kind:kuberoll --accept minor-downgrade --yes
verify 1.32.3 3
echo ok
