import { sh } from "../../util/shell.js";
import { checkedVersion, OWNER } from "./install/owner.js";
import { BASICS, type Remote, run } from "./remote.js";

export async function saveKubelet(remote: Remote, version: string, afresh = false): Promise<void> {
  // kubelet.conf is left out: its certificate may be renewed meanwhile, and an old kubelet can use the new one.
  const script = sh`set -e
${BASICS}
${OWNER}
version=${checkedVersion(version)}
kept=$state/kept/$version
afresh=${String(afresh)}
[ ! -f "$kept/files" ] || $afresh || exit 0
find_kubelet || die "this host has no kubelet"
if [ ! -f "$kept/files" ]; then
  binary=$kubelet
  [ "$(version_of kubelet "$binary")" = "$version" ] || binary=/proc/$(unit_value MainPID)/exe
  [ "$binary" = "$kubelet" ] || [ "$(version_of kubelet "$binary")" = "$version" ] ||
    die "neither the installed kubelet nor the running one is $version"
  make_state
  rm -rf "$kept"
  mkdir -p "$kept/root"
  cp -L --reflink=auto "$binary" "$kept/kubelet"
fi
for file in $(unit_files) $(flag_values config) /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
  /var/lib/kubelet/instance-config.yaml; do
  [ ! -f "$file" ] || readlink -f "$file"
done | sort -u >"$kept/.files"
while IFS= read -r file; do cp -p --parents "$file" "$kept/root"; done <"$kept/.files"
find "$kept" -exec sync {} +
put_in_place "$kept/.files" "$kept/files"`;
  await run(remote, `keep a copy of kubelet ${version}`, script);
}

export async function restartKubelet(remote: Remote): Promise<void> {
  // A kubelet that has been crashing may have used up its starts.
  const script = sh`set -e
trap '' HUP PIPE
systemctl daemon-reload
systemctl reset-failed kubelet 2>/dev/null || true
systemctl restart kubelet`;
  await run(remote, "restart the kubelet", script);
}

export function kubeletLog(remote: Remote, lines: number): Promise<string> {
  return run(remote, "read the kubelet's log", sh`journalctl -q -u kubelet -n ${lines} -o cat --no-pager`);
}
