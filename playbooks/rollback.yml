# An upgrade in reverse. Nothing may be newer than an API server, so the API servers go last.
# A play runs on a host only if something there is newer than the target. The cluster's data stays as it is.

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

# The files mean the same to a kubelet afterwards, so nothing is restarted for them.
- name: Roll back kubeadm's files for the kubelets
  hosts: kuberoll_control_planes:kuberoll_workers
  tasks:
    - roll_back_kubelet_files:

- name: Roll back the workers
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks: &kubelet
    - cordon:
    - drain:
    - install_kubelet:
    - restore_edits: kubelet
    - restart_kubelet:
    - settle:
    - uncordon:
    - wait_for_workloads:

- name: Roll back the control planes' kubelets
  hosts: kuberoll_control_planes
  serial: 1
  tasks: *kubelet

- name: Roll back the add-ons
  hosts: kuberoll_control_planes
  tasks:
    - roll_back_addons:

- name: Roll back the schedulers and controller managers
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - roll_back_controllers:

# etcd goes back a patch release at most: an earlier minor cannot read its data.
- name: Roll back the API servers and etcd
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - roll_back_api_server:

# Until here the newer kubeadm was needed, to tell its own work from hand edits.
- name: Roll back kubeadm and its ConfigMaps
  hosts: kuberoll_control_planes
  tasks:
    - roll_back_configuration:
    - install_kubeadm:
    - restore_edits: kubelet
