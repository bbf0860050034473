#!/usr/bin/env bash
# Has real Vagrant make the example's machines on a new workstation, as containers with sshd, and upgrades them.
# shellcheck source=workstation/session.sh
source "$(dirname "$0")/workstation/session.sh"

start_workstation
there sh -c 'cp /usr/share/rubygems-integration/all/gems/vagrant-*/keys/vagrant.pub /images/'
build_image vagrant kubelab/vagrant
there cp -r "$EXAMPLES/vagrant" /root/
there env -C /root/vagrant VAGRANT_CHECKPOINT_DISABLE=1 CLUSTER_NETWORK=10.77.1 vagrant up --provider docker
there env -C /root/vagrant vagrant ssh-config | there tee /root/ssh-config
kubectl() { there ssh -F /root/ssh-config cp1 sudo kubectl --kubeconfig /etc/kubernetes/admin.conf "${@@Q}"; }
start_workload
verify 1.32.3 3

# An earlier machine had these ports.
ssh-keygen -q -t ed25519 -N '' -f "$work/stale"
there mkdir -p /root/.ssh
for port in $(there sed -n 's/^ *Port //p' /root/ssh-config); do
  echo "[127.0.0.1]:$port $(cat "$work/stale.pub")"
done | there tee /root/.ssh/known_hosts
there ssh -F /root/ssh-config -o UserKnownHostsFile=/root/.ssh/known_hosts -o StrictHostKeyChecking=yes -o LogLevel=ERROR \
  cp1 true >"$work/output" 2>&1 || true
says "HAS CHANGED"

kuberoll 0 upgrade -i vagrant:/root/vagrant --to 1.33 --yes
verify 1.33.4 3
echo ok
