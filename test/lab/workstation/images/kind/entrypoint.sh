#!/bin/bash
# kind gives the kubelet `cgroupRoot: /kubelet`, which under cgroup v1 must be in every hierarchy beforehand.
set -euo pipefail

for hierarchy in $(findmnt --noheadings --list --types cgroup --output TARGET); do
  slice=$hierarchy/kubelet.slice
  mkdir -p "$slice"
  for setting in cpuset.cpus cpuset.mems; do
    if [[ -e $slice/$setting ]]; then cat "$hierarchy/$setting" >"$slice/$setting"; fi
  done
  # systemd removes a cgroup that it has no use for, unless it is a mount point.
  mount --bind "$slice" "$slice"
done
exec "$@"
