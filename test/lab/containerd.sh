#!/usr/bin/env bash
# Takes a new lab from containerd 1.7 to 2, past two configurations that block, a node that twice goes back, and a kill -9.
# It takes the options of `lab up`, and about seven minutes.
set -euo pipefail
cd "$(dirname "$0")/../.."
lab=test/lab/lab
out=$(mktemp -d)
config=/etc/containerd/config.toml
drop_in=/etc/systemd/system/containerd.service.d/only-1.7.conf
kuberoll=(env "XDG_STATE_HOME=$out" node dist/cli/main.js run containerd -i "$($lab inventory)" --yes)

expect() {
  echo "$1: $2"
  [ "$2" = "$3" ] || { echo "expected: $3" >&2; exit 1; }
}

# run_exits CODE WORDS [FLAG...]
run_exits() {
  local status=0
  $lab run "${kuberoll[@]}" "${@:3}" 2>&1 | tee "$out/run" || status=$?
  expect "the exit code" "$status" "$1"
  expect "it says \"$2\"" "$(tr -s ' \n' ' ' <"$out/run" | grep -qF "$2" && echo yes)" yes
}

runtimes() {
  $lab run kubectl get nodes -o 'jsonpath={range .items[*]}{.status.nodeInfo.containerRuntimeVersion}{.spec.unschedulable} {end}' |
    sed -E 's,containerd://([0-9]+\.[0-9]+)[^ t]*,\1,g' | xargs
}

# What must be as it was: the configuration, and the holds or locks.
kept_on() {
  $lab exec "$1" sh -c "md5sum $config; apt-mark showhold; grep -o '^containerd[.a-z]*' /etc/dnf/plugins/versionlock.list" 2>/dev/null | xargs
}

packages_on() {
  $lab exec "$1" sh -c 'runc --version | head -n 1; dpkg-query -W containerd runc; rpm -q containerd.io' 2>/dev/null | xargs
}

configurations_block() {
  $lab exec w2 cp $config /root/config.toml
  printf '[plugins."io.containerd.grpc.v1.cri".registry.configs."r.test".tls]\ninsecure_skip_verify = true\n' | $lab exec w2 tee -a $config
  run_exits 3 runtime-setting-lost
  expect "what the plan left" "$($lab exec w2 sh -c 'ls -d /var/lib/kuberoll 2>/dev/null || true')" ""
  printf '[plugins.cri.registry.configs."r.test".auth]\npassword = "hunter22"\n' | $lab exec w2 tee $config
  run_exits 1 'auth.password: containerd'
  expect "files with the password" "$(grep -rl hunter22 "$out" || true)" ""
  expect "runtimes and cordons" "$(runtimes)" "1.7 1.7 1.7"
  $lab exec w2 cp /root/config.toml $config
}

node_goes_back() {
  local before
  before=$(packages_on w1 || true)
  printf '[Service]\nExecStartPre=sh -c "containerd --version | grep -qF 1.7."\n' | $lab exec w1 tee $drop_in
  $lab exec w1 systemctl daemon-reload
  run_exits 1 "is back, and the node is healthy" --limit w1
  $lab exec w1 sh -c "rm $drop_in; systemctl daemon-reload"

  $lab exec w1 install /dev/stdin /usr/local/bin/picky-runc <<'SH'
#!/bin/sh
case "$* $(runc --version)" in *" create "*"version 1.4"*) exit 1 ;; esac
exec runc "$@"
SH
  $lab exec w1 sed -i 's,SystemdCgroup = true,&\, BinaryName = "/usr/local/bin/picky-runc",' $config
  run_exits 1 "is back, and the node is healthy" --limit w1 -e kuberoll_ready_timeout=45s
  expect "runtimes and cordons" "$(runtimes)" "1.7 1.7 1.7"
  expect "its packages" "$(packages_on w1 || true)" "$before"
  $lab exec w1 sed -i 2d /usr/local/bin/picky-runc
}

resumes_after_kill() {
  local before pid
  before=$(kept_on w1 || true)
  # shellcheck disable=SC2016 # For the inner shell.
  $lab run sh -c 'echo $$ >"$0"; exec "$@"' "$out/pid" "${kuberoll[@]}" --json >"$out/events" &
  pid=$!
  until grep '"step-started"' "$out/events" | grep '"w2"' | grep -q upgrade_containerd; do
    kill -0 $pid
    sleep 0.2
  done
  sleep 2
  kill -KILL "$(cat "$out/pid")"
  wait $pid || true
  $lab probe --no-drops "${kuberoll[@]}"
  expect "runtimes and cordons" "$(runtimes)" "2.1 2.1 2.1"
  expect "the configuration and holds" "$(kept_on w1 || true)" "$before"
  packages_on w1 || true
  run_exits 0 "Nothing to do"
}

npm run build
trap 'rm -r "$out"' EXIT
$lab up "$@"
$lab exec w1 sh -c 'apt-mark hold containerd runc || dnf versionlock add containerd.io || true'
configurations_block
node_goes_back
resumes_after_kill
$lab exec w1 sh -c 'apt-mark unhold containerd runc || true'
$lab verify 1.32.3
$lab down
