#!/usr/bin/env bash
# Shows on a new lab that the staged programs stop a run over settings that the release data does not know.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"

$lab up --version 1.32.3
node --input-type=module - "$work/hidden.json" <<'JS'
import { readFileSync, writeFileSync } from "node:fs";
const data = JSON.parse(readFileSync("dist/kube/releases/release-data.json", "utf8"));
const minors = data.minors.map((minor) => ({ ...minor, removedFlags: {}, lockedGates: {}, removedKubeadmGates: [] }));
writeFileSync(process.argv[2], JSON.stringify({ ...data, minors }));
JS

state() {
  $lab run kubectl get nodes -o 'custom-columns=:.metadata.name,:.spec,:.status.nodeInfo.kubeletVersion'
  $lab run kubectl get pods -A -o 'custom-columns=:.metadata.uid,:.status.containerStatuses[*].containerID'
  for host in cp1 w1 w2; do
    $lab exec "$host" sh -c 'find /etc/kubernetes /var/lib/kubelet/*.* /usr/bin/kube* -type f | sort | xargs cksum'
  done
}

# refused WORDS: an upgrade over two minors must stop with them, and leave all as it was.
refused() {
  local code=0
  state >"$work/before"
  $lab run node dist/cli/main.js upgrade -i "$($lab inventory)" --to 1.34.3 --yes --release-data "$work/hidden.json" \
    >"$work/output" 2>&1 || code=$?
  tail -n 16 "$work/output"
  if [[ $code != 1 || $(tr -s ' \n' ' ' <"$work/output") != *"$1"* ]]; then
    echo "FAIL: exit code $code, or no \"$1\""
    exit 1
  fi
  state | diff "$work/before" -
  echo "ok: $1"
}

# edit CONFIGMAP SED-SCRIPT
edit() { $lab run kubectl -n kube-system get cm "$1" -o yaml | sed "$2" | $lab run kubectl replace -f -; }

$lab exec w2 sh -c 'echo KUBELET_EXTRA_ARGS=--register-schedulable=true >/etc/default/kubelet'
refused "unknown flag: --register-schedulable"
$lab exec w2 sh -c 'echo KUBELET_EXTRA_ARGS= >/etc/default/kubelet'

edit kubelet-config 's/^    kind: KubeletConfiguration/&\n    featureGates: {NodeSwap: false}/'
refused "cannot set feature gate NodeSwap to false, feature is locked to true"
edit kubelet-config '/featureGates/d'

edit kubeadm-config 's/^    apiServer: {}/    apiServer: {extraArgs: [{name: cloud-provider, value: external}]}/'
refused "unknown flag: --cloud-provider"

edit kubeadm-config 's/^    apiServer: .*/    featureGates: {EtcdLearnerMode: true}/'
refused "EtcdLearnerMode is not a valid feature name"
