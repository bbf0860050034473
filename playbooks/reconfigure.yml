# yaml-language-server: $schema=schema.json
#
# Changes the settings of the control plane, the kubelets or kube-proxy, and stores them where kubeadm looks for them.
# The file holds partial ClusterConfiguration, KubeletConfiguration or KubeProxyConfiguration documents.
#
#   kuberoll run reconfigure -i INVENTORY -e src=settings.yaml

- name: Reconfigure the control plane
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    - reconfigure_control_plane:
        src: &src "{{ src | default('') }}"

# A ConfigMap follows its hosts, so that it never holds a setting that has not come up.
- name: Store the control plane's settings
  hosts: kuberoll_control_planes
  tasks:
    - store_configuration: { src: *src, kind: ClusterConfiguration }

- name: Reconfigure kubelets in place
  hosts: kuberoll_control_planes:kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks:
    - reconfigure_kubelet: { src: *src }

- name: Reconfigure kubelets that need a drain
  hosts: kuberoll_control_planes:kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks:
    - cordon:
    - drain:
    - reconfigure_kubelet: { src: *src, drained: true }
    - uncordon:
    - wait_for_workloads:

- name: Store the kubelets' settings
  hosts: kuberoll_control_planes
  tasks:
    - store_configuration: { src: *src, kind: KubeletConfiguration }

- name: Reconfigure kube-proxy
  hosts: kuberoll_control_planes
  tasks:
    - reconfigure_kube_proxy: { src: *src }
