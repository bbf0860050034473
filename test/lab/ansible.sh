#!/usr/bin/env bash
# Shows on a new lab that a hook runs a playbook with a role, a loop and a vault variable through real Ansible.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"
root=$PWD

$lab up
cd "$work"
mkdir -p group_vars ops/roles/stamp/tasks
echo opensesame >password
{
  ansible-vault encrypt_string --vault-password-file password --name stamp_key only-in-the-vault </dev/null 2>/dev/null
  echo
  echo 'kuberoll_after_drain: [{ansible_playbook: {playbook: ops/stamp.yml, extra_vars: {note: "{% raw %}{{ text }}{% endraw %}"}}}]'
} >group_vars/kube_node.yml
cat >ops/stamp.yml <<'YAML'
- hosts: kube_node
  become: true
  roles: [stamp]
YAML
cat >ops/roles/stamp/tasks/main.yml <<'YAML'
- ansible.builtin.lineinfile:
    { path: /etc/stamp, create: true, line: "{{ item }} {{ kuberoll_node }} {{ site }} {{ stamp_key }} {{ note }}" }
  loop: [one, two]
- ansible.builtin.debug: { var: stamp_key }
YAML

kuberoll() {
  $lab run node "$root/dist/cli/main.js" run reboot -i "$($lab inventory)" --vault-password-file password -e site=north --output-dir out "$@"
}
mv ops/roles ops/away
kuberoll --dry-run >blocked 2>&1 && fail "a missing role does not block the plan"
grep -A3 ansible-playbook-invalid blocked | tr -s ' \n' ' ' | grep "the role 'stamp' was not found"
mv ops/away ops/roles

kuberoll --yes --limit kube_node 2>&1 | tee output
for host in w1 w2; do
  diff <($lab exec $host cat /etc/stamp) <(printf "%s $host north only-in-the-vault {{ text }}\n" one two)
done
$lab exec cp1 test ! -e /etc/stamp
grep -r '"stamp_key"' out --include=run.log || fail "the log lacks Ansible's output"
grep -r -e only-in-the-vault -e opensesame output out && fail "a secret was shown"
echo ok
