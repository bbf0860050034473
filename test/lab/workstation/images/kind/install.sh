#!/bin/bash
# Puts Kubernetes VERSION and its images where kind's own image has them, and containerd with no package.
set -euo pipefail
version=v$1

for name in kubeadm kubelet kubectl; do
  curl -fsS -o "/usr/bin/$name" "https://dl.k8s.io/release/$version/bin/linux/amd64/$name"
  chmod 755 "/usr/bin/$name"
done
printf %s "$version" >/kind/version
echo KUBELET_EXTRA_ARGS=--runtime-cgroups=/system.slice/containerd.service >/etc/default/kubelet
mkdir -p /etc/kubernetes/manifests

cp /usr/bin/{containerd,containerd-shim-runc-v2,ctr} /usr/local/bin/
cp /usr/sbin/runc /usr/local/sbin/
unit=$(sed s,/usr/bin,/usr/local/bin, /usr/lib/systemd/system/containerd.service)
dpkg --remove containerd runc
rm -f /etc/systemd/system/{,multi-user.target.wants/}containerd.service
echo "$unit" >/etc/systemd/system/containerd.service
systemctl enable containerd kubelet

containerd 2>/dev/null &
until ctr version >/dev/null 2>&1; do sleep 0.2; done
for image in $(kubeadm config images list --kubernetes-version "$version") registry.k8s.io/lab/web:1; do
  ctr --namespace k8s.io content fetch "$image" >/dev/null
done
kill $!
wait
