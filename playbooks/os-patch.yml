# yaml-language-server: $schema=schema.json
#
# Upgrades every package but kubeadm, kubelet and kubectl, and reboots the nodes that then ask for it.
#
#   kuberoll run os-patch -i INVENTORY
#   kuberoll run os-patch -i INVENTORY -e only_if_required=false    # reboot them all
#   kuberoll run os-patch -i INVENTORY -e upgrade_runtime=true      # let containerd go from 1.7 to 2.1, say

- name: Patch the control planes
  hosts: kuberoll_control_planes
  serial: 1
  tasks: &tasks
    - cordon:
    - drain:
    - os_patch:
        upgrade_runtime: "{{ upgrade_runtime | default(false) }}"
    - reboot:
        only_if_required: "{{ only_if_required | default(true) }}"
    - settle:
    - uncordon:
    - wait_for_workloads:

- name: Patch the workers
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks: *tasks
