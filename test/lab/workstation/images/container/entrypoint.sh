#!/bin/bash
# Gives a privileged container the view of the kernel that a lab host has, before anything else runs in it.
set -euo pipefail
# shellcheck source=../../../private-kernel.sh
source /usr/local/lib/private-kernel.sh

protect_kernel "" /run/sysctl
mount -o remount,bind,ro /sys
ln -sf null /dev/kmsg
mount --make-rshared /
rm -f /etc/machine-id
systemd-machine-id-setup
exec "$@"
