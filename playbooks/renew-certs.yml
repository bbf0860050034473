# yaml-language-server: $schema=schema.json
#
# Renews kubeadm's certificates, and those of kubelets that have expired or soon will.
# It needs only SSH, so it also revives a cluster on which they all have.
#
#   kuberoll run renew-certs -i INVENTORY

- name: Renew the control planes' certificates
  hosts: kuberoll_control_planes
  serial: 1
  tasks:
    # The kubelet goes first: with an expired certificate it may be down, and restart nothing.
    - renew_kubelet_certificate:
    - renew_certificates:

- name: Renew the workers' certificates
  hosts: kuberoll_workers
  serial: [1, 25%]
  tasks:
    - renew_kubelet_certificate:
