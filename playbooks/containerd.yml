# yaml-language-server: $schema=schema.json
#
# Upgrades containerd and runc, once every host's configuration has been shown to the new containerd.
#
#   kuberoll run containerd -i INVENTORY                               # the newest that suits the cluster
#   kuberoll run containerd -i INVENTORY -e containerd_version=2.1     # or 2.1.4
#   kuberoll run containerd -i INVENTORY -e runc_version=1.3.3         # for bare binaries

- name: Stage containerd
  hosts: kuberoll_control_planes:kuberoll_workers
  tasks:
    - stage_containerd:
        version: "{{ containerd_version | default('') }}"
        runc_version: "{{ runc_version | default('') }}"

- name: Upgrade the control planes' containerd
  hosts: kuberoll_control_planes
  serial: 1
  tasks: &tasks
    - cordon:
    - drain:
    - upgrade_containerd:
        version: "{{ containerd_version | default('') }}"
    - settle:
    - uncordon:
    - wait_for_workloads:

- name: Upgrade the workers' containerd
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks: *tasks
