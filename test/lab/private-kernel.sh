# shellcheck shell=bash
# Keeps a host, or a privileged container, from changing the kernel that all share.

# shadow_sysctl ROOT FOLDER NAME VALUE: shows it a private file, kept in FOLDER, in place of a kernel-wide setting.
shadow_sysctl() {
  local file=$2/${3//\//.}
  mkdir -p "$2"
  echo "$4" >"$file"
  mount --bind "$file" "$1/proc/sys/$3"
}

# protect_kernel ROOT FOLDER: leaves only the settings of its own network writable.
protect_kernel() {
  mount --bind "$1/proc/sys" "$1/proc/sys"
  mount --bind "$1/proc/sys/net" "$1/proc/sys/net"
  mount -o remount,bind,ro "$1/proc/sys"
  mount --bind /dev/null "$1/proc/sysrq-trigger" 2>/dev/null || true
  # The kubelet insists on these values.
  shadow_sysctl "$@" vm/overcommit_memory 1
  shadow_sysctl "$@" vm/panic_on_oom 0
  shadow_sysctl "$@" kernel/panic 10
  shadow_sysctl "$@" kernel/panic_on_oops 1
  shadow_sysctl "$@" kernel/keys/root_maxkeys 1000000
  shadow_sysctl "$@" kernel/keys/root_maxbytes 25000000
}
