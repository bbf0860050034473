#!/usr/bin/env bash
# Builds the workstation's root file system once: a lab host's, with Docker, kind and Vagrant.
set -euo pipefail
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

ROOTFS=$CACHE/workstation
KIND_VERSION=0.31.0

rm -rf "$ROOTFS"
cp -a "$CACHE/rootfs" "$ROOTFS"
cp /etc/{resolv.conf,hosts} "$ROOTFS/etc/"
printf 'deb %s %s main\n' "$(debian_mirror)" bookworm >"$ROOTFS/etc/apt/sources.list"
DEBIAN_FRONTEND=noninteractive chroot "$ROOTFS" sh -ec 'apt-get update
  apt-get install -y --no-install-recommends docker.io vagrant openssh-client dnsmasq
  apt-get clean'

micromamba create -q -y -p "$ROOTFS/opt/kind" -c conda-forge "kubernetes-kind=$KIND_VERSION"
install -m 755 "$ROOTFS/opt/kind/bin/kind" "$CACHE/mirror/dl/release/v$KUBECTL_VERSION/bin/linux/amd64/kubectl" "$ROOTFS/usr/local/bin/"
rm -r "$ROOTFS/opt/kind"
workstation_key >"$ROOTFS/built"
