# yaml-language-server: $schema=schema.json
#
# Reboots every node, each drained first.
#
#   kuberoll run reboot -i INVENTORY
#   kuberoll run reboot -i INVENTORY -e only_if_required=true

- name: Reboot the control planes
  hosts: kuberoll_control_planes
  serial: 1
  tasks: &tasks
    - cordon:
    - drain:
    - reboot:
        only_if_required: "{{ only_if_required | default(false) }}"
    - settle:
    - uncordon:
    - wait_for_workloads:

- name: Reboot the workers
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks: *tasks
