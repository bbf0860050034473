version_locks="/etc/dnf/plugins/versionlock.list /etc/yum/pluginconf.d/versionlock.list"
lockable='kubeadm|kubelet|kubectl'
# shellcheck disable=SC2086 # A list of files.
rpm_held() {
  cat $version_locks /etc/dnf/versionlock.toml 2>/dev/null |
    sed -n -E 's/^([0-9]+:|name *= *")?('"$lockable"')(-[0-9]|").*/\2/p' | sort -u
}
