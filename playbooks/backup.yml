# yaml-language-server: $schema=schema.json
#
# Saves a verified snapshot of etcd and each control plane's /etc/kubernetes in the run's folder.
# It needs only SSH and one member of etcd, and leaves an unfinished run as it is.
#
#   kuberoll run backup -i INVENTORY

- name: Back up
  hosts: kuberoll_control_planes
  tasks:
    - archive_configuration:
    - snapshot_etcd:
