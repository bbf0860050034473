# What installing containerd and going back have in common.
# shellcheck disable=SC2086,SC2046,SC3013,SC2016 # Lists of packages are split into words. -ef is POSIX since 2024. $0 is the inner shell's.
. lib/containerd.sh
apt_record_holds() { dpkg --get-selections | awk '$2 == "hold"'; }
apt_restore_holds() { when_unlocked sh -c 'dpkg --set-selections <"$0"' "$stage/holds"; }
rpm_record_holds() { rpm_held; }
rpm_restore_holds() { rpm_hold $(cat "$stage/holds"); }
binary_record_holds() { :; }
binary_restore_holds() { :; }
# A package brings its own file where the host has none, or has the one that the last package brought.
restore_config() {
  if [ -f "$stage/config" ]; then
    ! cmp -s "$stage/config" "$config" || return 0
    cp -p "$stage/config" "$config.kuberoll" && put_in_place "$config.kuberoll" "$config" || return 1
  else
    [ -e "$config" ] || return 0
    rm "$config"
  fi
  must_restart=true
}
# A half-installed package may no longer show its files, so what was found before the first change is read again.
begin_change() {
  require_staged
  { read -r owner family program; read -r config; read -r packages; } <"$stage/found"
  lockable=$(echo $packages | tr ' ' '|') must_restart=false
  # Only a job that was cut short leaves this record. After any other, someone may have made an edit.
  if [ ! -e "$stage/changing" ]; then
    "${family}_record_holds" >"$stage/holds"
    rm -f "$stage/config"
    [ ! -f "$config" ] || cp -pL "$config" "$stage/config"
    find "$stage" -maxdepth 1 -type f -exec sync {} +
    touch "$stage/begun" "$stage/changing"
    sync "$stage"
  fi
  trap 'code=$?; "${family}_restore_holds" && restore_config && rm "$stage/changing" || code=1; exit $code' EXIT
  trap 'exit 143' TERM
}
put_program() { cmp -s "$1" "$2" || replace_binary "$1" "$(readlink -m "$2")"; }
serves_cri() { containerd_ctr plugins ls | awk '$1 ~ /\.grpc\./ && $2 == "cri" && $NF == "ok" { ok = 1 } END { exit !ok }'; }
# Most packages have restarted it already.
restart_containerd() {
  restore_config
  require_kubelet
  find_runtime
  began=$1
  if $must_restart || [ ! "/proc/$(containerd_unit MainPID)/exe" -ef "$program" ]; then
    systemctl daemon-reload
    systemctl reset-failed containerd
    timeout 300 systemctl restart containerd || true
  fi
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    if systemctl -q is-active containerd && serves_cri; then return 0; fi
    sleep 1
  done
  # At the level info it logs its whole configuration, with the registries' passwords.
  journalctl -q -u containerd --since "@$began" -o cat --no-pager | grep -vE 'level=(info|debug|trace)|"level":"(info|debug|trace)"|left-over|remains running|unclean termination' |
    tail -n 8 | cut -c 1-300 >&2
  die "containerd $(version_in "$program") does not serve the CRI"
}
