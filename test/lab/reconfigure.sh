#!/usr/bin/env bash
# Shows on a new lab with three control planes that reconfigure changes settings, and undoes those that do not come up.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"

$lab up --control-planes 3 --workers 1 --version 1.32.3
kuberoll=(node dist/cli/main.js)
inventory=$($lab inventory)

# reconfigure CODE [FLAG...]: runs it with the settings on standard input, while no web request may fail.
reconfigure() {
  local code=0
  cat >"$work/settings.yaml"
  $lab probe --no-drops "${kuberoll[@]}" run reconfigure -i "$inventory" -e "src=$work/settings.yaml" --yes "${@:2}" \
    </dev/null 2>&1 | tee "$work/output" || code=$?
  [[ $code == "$1" ]] || fail "exit code $code"
  says '"web_failed": 0'
}

settings() {
  $lab run kubectl -n kube-system get cm kubeadm-config kubelet-config kube-proxy -o 'custom-columns=:.data'
  for host in cp1 cp2 cp3 w1; do
    $lab exec "$host" sh -c 'cksum /var/lib/kubelet/config.yaml; find /etc/kubernetes/manifests -type f | sort | xargs -r cksum'
  done
}

# containers PATTERN: those of the pods whose names match.
containers() {
  $lab run kubectl get pods -A -o 'custom-columns=:.metadata.name,:.status.containerStatuses[*].containerID' |
    awk -v pattern="$1" '$1 ~ pattern { print $1, $2 }'
}

cat >"$work/good.yaml" <<'YAML'
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - { name: event-ttl, value: 2h }
---
kind: KubeletConfiguration
maxPods: 150
---
kind: KubeProxyConfiguration
metricsBindAddress: 0.0.0.0:10249
YAML
containers '^(etcd|web|coredns)-' >"$work/containers"
reconfigure 0 <"$work/good.yaml"
for host in cp1 cp2 cp3; do
  $lab run kubectl -n kube-system get pod "kube-apiserver-$host" -o yaml | grep -e --event-ttl=2h
done
[[ $($lab run kubectl get nodes -o 'jsonpath={.items[*].status.capacity.pods}') == "150 150 150 150" ]] || fail maxPods
$lab exec w1 ss -ltn | grep '\*:10249'
containers '^(etcd|web|coredns)-' | diff "$work/containers" -
reconfigure 0 <"$work/good.yaml"
says "Nothing to do"
echo "ok: a flag, maxPods and kube-proxy"

settings >"$work/settings"
containers '^(etcd|kube-apiserver)-cp[23]' >"$work/containers"
reconfigure 3 <<<'{kind: KubeletConfiguration, mergeDefaultEvictionSettings: true, imageGCLowThresholdPercent: 101}'
says "mergeDefaultEvictionSettings is unknown to it"
bad='{kind: ClusterConfiguration, apiServer: {extraArgs: {no-such-flag: "1"}}}'
reconfigure 1 <<<"$bad"
says "unknown flag: --no-such-flag"
reconfigure 1 --accept setting-refused <<<"$bad"
says "The change is undone on cp1"
reconfigure 1 <<<'{kind: KubeProxyConfiguration, mode: nonsense}'
says "The old ConfigMap kube-system/kube-proxy is back"
$lab run "${kuberoll[@]}" abort -i "$inventory" --yes
settings | diff "$work/settings" -
containers '^(etcd|kube-apiserver)-cp[23]' | diff "$work/containers" -
echo "ok: bad settings are refused or undone"

# The only worker's pods have nowhere to go, which is no concern here.
$lab run "${kuberoll[@]}" plan -i "$inventory" --to 1.33.4 --accept budget-no-room | tee "$work/output"
if grep -E 'edited|config-pending|check-skipped' "$work/output"; then fail "the upgrade sees a hand edit"; fi
echo "ok: the upgrade sees no hand edit"
