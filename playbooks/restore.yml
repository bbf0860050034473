# yaml-language-server: $schema=schema.json
#
# Returns stacked etcd to a snapshot. It needs only SSH, so the API may be down and etcd's data gone.
#
#   kuberoll run restore -i INVENTORY -e snapshot=etcd.db

# On every member before anything stops, so that a failure here leaves the cluster as it was.
- name: Prepare the members
  hosts: kuberoll_control_planes
  tasks:
    - stage_snapshot:
        src: "{{ snapshot | default('') }}"

# The first control plane's task, for all of them at once. It restarts their kubelets too.
- name: Replace etcd's data
  hosts: kuberoll_control_planes
  tasks:
    - replace_etcd_data:

# A few at a time: a kubelet that restarts reports its pods unready for a moment.
- name: Restart the workers' kubelets
  hosts: kuberoll_workers
  serial: 25%
  vars: { kuberoll_soak: 0 }
  tasks:
    - reconnect_kubelet:

- name: Check the nodes
  hosts: kuberoll_control_planes:kuberoll_workers
  tasks:
    - verify_restored_node:
