# yaml-language-server: $schema=schema.json
#
# Adds, changes, removes or restarts a static pod, on every node or on those that --limit names.
#
#   kuberoll run static-pod -i INVENTORY --limit kube_control_plane -e src=kube-vip.yaml
#   kuberoll run static-pod -i INVENTORY -e name=kube-vip -e state=restarted
#   kuberoll run static-pod -i INVENTORY -e name=kube-vip -e state=absent

- name: Static pod on the control planes
  hosts: kuberoll_control_planes
  serial: 1
  tasks: &tasks
    - static_pod:
        src: "{{ src | default('') }}"
        name: "{{ name | default('') }}"
        state: "{{ state | default('present') }}"

- name: Static pod on the workers
  hosts: kuberoll_workers
  serial: [1, "{{ kuberoll_max_unavailable }}"]
  tasks: *tasks
