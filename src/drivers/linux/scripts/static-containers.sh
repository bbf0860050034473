. lib/runtime.sh
. lib/identity.sh
# The spacing of crictl's JSON differs from build to build.
labels() { grep -oE '"(id|ID|io\.kubernetes\.(pod|container)\.[a-z]*)": *"[^"]*"'; }
ask_crictl() { has crictl && cri --timeout 20s ps -o json | labels; }
ask_ctr() {
  [ "$runtime" = containerd ] && has ctr || return
  for id in $(ctr --address "$socket" --timeout 20s -n k8s.io containers ls -q \
    'labels."io.cri-containerd.kind"==container,labels."io.kubernetes.pod.uid"~="^[0-9a-f]+$"'); do
    ctr --address "$socket" --timeout 20s -n k8s.io containers info "$id"
  done | labels
}
find_kubelet
find_runtime
identity_sections /etc/kubernetes/kubelet.conf
section labels
# The kubelet does not always make its log links, so they serve only where the runtime cannot be asked.
ask_crictl || ask_ctr || { section links; find /var/log/containers/ -type l -printf '%f %l\n'; }
section running
cat /proc/[0-9]*/cgroup 2>/dev/null | grep -oE '[0-9a-f]{64}' | sort -u
