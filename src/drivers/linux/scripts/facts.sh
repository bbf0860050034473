# Asks everything at once. A question that fails leaves its section empty, and the rest go on.
# shellcheck disable=SC2046,SC3013 # unit_files prints a list. -ef is POSIX since 2024, and every sh had it before.
is_glance=$1
exec 2>/dev/null
. lib/packages.sh
. lib/repository.sh
. lib/rpm-keys.sh
. lib/runtime.sh
. lib/identity.sh
. lib/job-records.sh
. lib/kubeadm.sh
system_sections() {
  section uname; uname -nrm
  section boot; cat /proc/sys/kernel/random/boot_id
  section container; cat /run/systemd/container
  section os; cat /etc/os-release
  section point-release; cat /etc/debian_version /etc/centos-release 2>/dev/null
  section utc-offset; date +%z
  section route; ip -4 route get 8.8.8.8 2>/dev/null
  [ ! -e /sys/fs/cgroup/cgroup.controllers ] || section cgroup2
  [ ! -e /run/reboot-required ] || section reboot-required
  section booted; sed -n 's/^btime //p' /proc/stat
  section kernels; stat -c '%Z %n' /boot/vmlinu[xz]-*
  if has rpm && [ ! -e /var/lib/dpkg/status ] || has dnf; then
    section core-installed; rpm -q --qf '%{INSTALLTIME}\n' kernel kernel-core kernel-uek glibc systemd linux-firmware dbus
  fi
  if [ ! -e /etc/kubernetes/kubelet.conf ]; then
    section distribution
    if [ -d /var/lib/rancher/rke2 ]; then echo RKE2
    elif [ -d /var/lib/rancher/k3s ]; then echo k3s
    elif [ -d /var/lib/k0s ]; then echo k0s
    elif [ -d /var/snap/microk8s ]; then echo MicroK8s
    fi
  fi
  if [ -d "$jobs" ]; then
    (flock -s 9; for job in "$jobs"/*; do [ ! -d "$job" ] || { section job "${job##*/}"; job_state "$job"; }; done) 9<"$jobs"
  fi
}
# Who the node is and what it runs.
node_sections() {
  find_owner
  section owner; echo "$owner"
  [ ! -e /kind/version ] || section kind
  pid=$(unit_value MainPID)
  section unit; printf '%s\n' "$unit"
  [ "${pid:-0}" = 0 ] || { section command; tr '\000' '\n' <"/proc/$pid/cmdline"; }
  for file in $(unit_files); do file_section unit-file "$file"; done
  for file in "$manifests"/*; do file_section manifest "$file"; done
  for file in "$state"/stopped-manifests/*; do file_section stopped-manifest "$file"; done
  section backups; printf '%s\n' /etc/kubernetes/tmp/kubeadm-backup-manifests-*/*.yaml
  if is_kubeadm_upgrading; then section kubeadm-running; fi

  identity_sections /etc/kubernetes/kubelet.conf
  find_pki
  section certificates "$pki"
  public_parts "$pki"/*.crt "$pki"/etcd/*.crt /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf \
    /etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf
  [ ! -f "$pki/ca.key" ] || section ca-key
}
apt_sections() {
  section digests; grep -h systemd/ /var/lib/dpkg/info/kubelet.md5sums /var/lib/dpkg/info/kubeadm.md5sums
  section conffiles; cat /var/lib/dpkg/info/kubelet.conffiles /var/lib/dpkg/info/kubeadm.conffiles
  find_repository || return 0
  section key
  case $repo_key in
    /*) base64 "$repo_key" ;;
    inline) sed -n "$repo_first,${repo_last}p" "$repo_file" | sed -n '/BEGIN PGP/,/END PGP/p' | base64 ;;
  esac
}
rpm_sections() {
  section digests; rpm -q --dump kubelet kubeadm | awk '$1 ~ /systemd\// && $8 == 0 { print $4, $1 }'
  find_repository && rpm_heeds_expiry || return 0
  section key
  for key in $(rpm -q gpg-pubkey --qf '%{NAME}-%{VERSION}-%{RELEASE} %{SUMMARY}\n' | awk 'tolower($0) ~ /kube/ { print $1 }'); do
    rpm -q --qf '%{DESCRIPTION}\n' "$key"
  done | base64
}
binary_sections() { :; }
boot_sections() {
  units=/etc/systemd/system
  section swap-on; sed 1d /proc/swaps
  if ! grep -shE '^[^#]*swapoff +(-[a-z]*a|--all)' $(unit_files) $units/*.wants/*.service /etc/crontab /etc/cron.d/* \
    /var/spool/cron/root /var/spool/cron/crontabs/root /etc/rc.local | grep -qv '^ *ExecStop' &&
    ! readlink $units/swap.target $units/*.swap | grep -qx /dev/null; then
    section fstab; grep swap /etc/fstab
    section swap-units
    ls $units/*.wants/*.swap $units/*.wants/dphys-swapfile.service $units/*.wants/zram*.service
    grep -l '^\[zram' "$(ls /etc/systemd/zram-generator.conf || echo /usr/lib/systemd/zram-generator.conf)"
  fi
  section disabled-units
  for name in kubelet $(echo "$runtime" | tr -d -); do
    case $(systemctl is-enabled "$name") in
      disabled | masked) systemctl show -p WantedBy,RequiredBy,BoundBy,TriggeredBy "$name" | grep -q '=.' || echo "$name" ;;
    esac
  done
}
disk_section() { section "$1" "$2"; df -Pk "$2"; [ -w "$2" ] || echo read-only; }
# What is installed and how it is set up, which takes most of the time.
detail_sections() {
  "${family}_sections"
  [ -z "${repo_file-}" ] || { section repository "$repo_file"; printf '%s\n' "$repo_url"; }

  package_sections
  if [ "${pid:-0}" != 0 ]; then
    if [ "/proc/$pid/exe" -ef "$kubelet" ]; then echo "running same"; else echo "running $(version_of kubelet "/proc/$pid/exe")" & fi
  fi
  find_runtime
  case $runtime in containerd) program=containerd ;; cri-o) program=crio ;; docker) program=dockerd ;; *) program=true ;; esac
  echo "runtime $(timeout 20 $program --version | head -n 1)"
  wait

  section runtime "$runtime"; echo "$socket"
  if has crictl; then section crictl; fi
  for file in $(flag_values config | sort -u); do file_section config "$file"; done
  for file in /etc/kubernetes/patches/*; do file_section patch "$file"; done

  case $runtime in
    cri-o) store=/var/lib/containers ;;
    docker) store=/var/lib/docker ;;
    *) store=$(sed -n "s/^root *= *[\"']\(.*\)[\"'].*/\1/p" /etc/containerd/config.toml) ;;
  esac
  for path in /var/lib /etc/kubernetes "${store:-/var/lib/containerd}"; do disk_section disk "$path"; done
  for path in $(for name in kubelet kubeadm kubectl; do path_of $name; done | sed 's,/[^/]*$,,' | sort -u); do
    disk_section binaries "$path"
  done
  boot_sections
  data=$(sed -n 's/^ *- --data-dir=//p' "$manifests"/etcd.yaml)
  [ ! -d "$data" ] || { section etcd-data; du -sb "$data/"; }
}
section began; now_ms
system_sections
if find_kubelet; then node_sections; $is_glance || detail_sections; fi
section ended; now_ms
