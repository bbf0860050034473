#!/usr/bin/env bash
# Shows on new labs that backup and restore work: with one member, and with three whose data is destroyed.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"

inventory=$($lab inventory)
etcdctl=${LAB_HOME:-/var/lib/kubelab}/cache/etcd/etcdctl
members=(cp1 cp2 cp3)

kubectl() { $lab run kubectl "$@"; }
is_gone() { [[ -z $(kubectl get "$@" --ignore-not-found) ]] || fail "$* is still there"; }

# kuberoll CODE ARGUMENT...
kuberoll() {
  local code=0
  $lab run node dist/cli/main.js "${@:2}" -i "$inventory" --output-dir "$work/runs" --yes </dev/null 2>&1 | tee "$work/output" || code=$?
  [[ $code == "$1" ]] || fail "exit code $code"
}

# back_up FILE
back_up() {
  kuberoll 0 run backup
  cp "$(grep -oP 'run restore -e snapshot=\K\S+' "$work/output")" "$1"
}

starts_a_deployment() {
  kubectl create deployment "$1" --image registry.k8s.io/lab/web:1
  kubectl rollout status "deployment/$1" --timeout 60s
}

leaves_nothing() {
  for host in "$@"; do
    [[ -z $($lab exec "$host" find /var/lib/etcd /var/lib/kuberoll /etc/kubernetes \
      -name 'kuberoll-restore*' -o -name '*snapshot.db' -o -path '*/stopped-manifests/*') ]] || fail "leftovers on $host"
  done
}

$lab up --control-planes 1 --workers 0
back_up "$work/other.db"
kubectl delete namespace shop
kuberoll 0 run restore -e "snapshot=$work/other.db"
says "The data that it replaced is in /var/lib/etcd/kuberoll-replaced-"
$lab verify 1.32.3
leaves_nothing cp1
echo "ok: one healthy member gets a deleted namespace back"

$lab up --control-planes 3 --workers 1
kubectl create configmap before
back_up "$work/etcd.db"
kubectl create configmap after
for host in "${members[@]}"; do
  # shellcheck disable=SC2016
  $lab exec "$host" sh -c 'pid=$(pidof etcd.real); kill -STOP "$pid"; rm -rf /var/lib/etcd/member'
done
$lab exec cp2 mount -t tmpfs -o mode=700,size=600m tmpfs /var/lib/etcd
# shellcheck disable=SC2016
for host in "${members[@]}"; do $lab exec "$host" sh -c 'kill -KILL $(pidof etcd.real)'; done

own_files() {
  for host in "${members[@]}"; do
    $lab exec "$host" sh -c 'find /etc/kubernetes/manifests /var/lib/kuberoll -type f | sort | xargs cksum; find /var/lib/etcd -name "kuberoll*"'
  done
}
own_files >"$work/files"
head -c 1000000 "$work/etcd.db" >"$work/truncated.db"
kuberoll 3 run restore -e "snapshot=$work/truncated.db"
says "is cut short"
kuberoll 3 run restore -e "snapshot=$work/other.db"
says "The snapshot is of another cluster"
own_files | diff "$work/files" -
echo "ok: a truncated snapshot and another cluster's are refused"

kuberoll 0 run restore -e "snapshot=$work/etcd.db"
$lab verify 1.32.3
kubectl get configmap before
is_gone configmap after
starts_a_deployment first
leaves_nothing "${members[@]}"
echo "ok: three members come back from nothing, one of them on a mount point"

for file in ca.crt healthcheck-client.crt healthcheck-client.key; do
  $lab exec cp1 cat "/etc/kubernetes/pki/etcd/$file" >"$work/$file"
done
$lab run "$etcdctl" --endpoints https://10.77.0.11:2379 --cacert "$work/ca.crt" \
  --cert "$work/healthcheck-client.crt" --key "$work/healthcheck-client.key" snapshot save "$work/plain.db"
kubectl expose deployment first --name later --port 80
proxies_later() { $lab exec w1 iptables-save | grep -c default/later >/dev/null; }
until proxies_later; do sleep 1; done
proxy=$($lab exec w1 pidof kube-proxy)
restored_by() { $lab exec cp2 cat /var/lib/etcd/member/restored-by-kuberoll; }
earlier=$(restored_by)

$lab run node dist/cli/main.js run restore -e "snapshot=$work/plain.db" -i "$inventory" --output-dir "$work/runs" --yes &
until [[ $(restored_by) != "$earlier" ]]; do
  kill -0 $! || fail "it ended before it could be killed"
  sleep 0.02
done
kill -KILL "$(pgrep -P $! -x node)"
wait $! || true
$lab exec cp2 test ! -e /etc/kubernetes/manifests/kube-apiserver.yaml || fail "it was killed too late"
$lab crash cp3
until $lab exec cp3 systemctl is-active ssh kubelet 2>/dev/null | grep -cx active | grep -q 2; do sleep 1; done
kuberoll 3 run restore -e "snapshot=$work/etcd.db"
says "The unfinished restore is of another snapshot"
kuberoll 0 run restore -e "snapshot=$work/plain.db"
$lab verify 1.32.3
kubectl get deployment first
is_gone service later
starts_a_deployment second
leaves_nothing "${members[@]}"
[[ $($lab exec w1 pidof kube-proxy) == "$proxy" ]] || fail "kube-proxy was restarted"
if proxies_later; then fail "kube-proxy has kept a Service from after the snapshot"; fi
echo "ok: a restore of etcdctl's snapshot is finished after kill -9 and a power cut, and kube-proxy follows it"
