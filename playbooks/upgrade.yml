# The procedure for one minor version. kuberoll runs it once for each version on the path,
# and runs a play on a host only if it has something to upgrade there.

- name: Stage packages and images
  hosts: kuberoll_control_planes:kuberoll_workers
  tasks:
    - stage:
    - keep_edits:

- name: Back up etcd
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - back_up:

# Only where kubeadm is about to take etcd to its next minor.
- name: Update etcd
  id: etcd
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - update_etcd:

# Every API server goes before any kubelet: a newer kubelet cannot start pods through an older API server.
- name: Upgrade the control plane
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - install_kubeadm:
    - restore_edits: kubelet
    - kubeadm_upgrade:
    - restore_edits: addons

# Kubelets may be three minors behind, so on a longer path they wait, and one drain takes them all the way.
- name: Upgrade the control planes' kubelets
  hosts: kuberoll_control_planes
  serial: 1
  skip_minors: true
  tasks:
    - cordon:
    - drain:
    - install_kubelet:
    - restore_edits: kubelet
    - restart_kubelet:
    - settle:
    - uncordon:
    - wait_for_workloads:

# At a minor that a worker skips, only kubeadm runs there, for its migrations. The node stays in service.
- name: Upgrade the workers
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  skip_minors: true
  tasks:
    - cordon:
    - drain:
    # kubeadm rewrites the kubelet's configuration, and a worker whose drain sticks must go back as it was.
    - kubeadm_upgrade:
    - install_kubelet:
    - restore_edits: kubelet
    - restart_kubelet:
    - settle:
    - uncordon:
    - wait_for_workloads:
