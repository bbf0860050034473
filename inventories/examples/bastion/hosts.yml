# Nodes that can be reached only through a jump host.
#   kuberoll plan -i hosts.yml --to 1.33
# A ProxyJump in ~/.ssh/config does the same with no line here.
all:
  vars:
    ansible_user: ops
    ansible_become: true
    jump_host: 192.0.2.1
    ansible_ssh_common_args: "-o ProxyJump={{ ansible_user }}@{{ jump_host }}"
  children:
    control_planes:
      hosts:
        cp1:
          ansible_host: 192.0.2.11
    workers:
      hosts:
        192.0.2.[21:24]:
