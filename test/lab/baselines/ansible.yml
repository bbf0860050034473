# Baseline: the documented procedure as a lean Ansible playbook, one node at a time.
# Usage: ANSIBLE_PIPELINING=1 lab probe ansible-playbook -i "$(lab inventory)" ansible.yml -e version=1.33.4
- hosts: kube_control_plane:kube_node
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars:
    packages: [kubeadm, kubelet, kubectl]
    first: "{{ inventory_hostname == groups.kube_control_plane[0] }}"
  tasks:
    - name: Point apt at the new minor version
      ansible.builtin.replace:
        path: /etc/apt/sources.list.d/kubernetes.list
        regexp: /v1\.\d+/
        replace: "/v{{ version.split('.')[:2] | join('.') }}/"
    - name: Install kubeadm
      ansible.builtin.apt: { name: "kubeadm={{ version }}-*", update_cache: true, allow_change_held_packages: true }
    - name: Run kubeadm upgrade
      ansible.builtin.command: "kubeadm upgrade {{ 'apply -y v' + version if first else 'node' }}"
      <<: &retry { register: result, until: result.rc == 0, retries: 10, delay: 5 }
    - name: Drain
      ansible.builtin.command: kubectl drain {{ inventory_hostname }} --ignore-daemonsets
      <<: [*retry, &on_admin_host { delegate_to: localhost, vars: { ansible_become: false } }]
    - name: Install kubelet and kubectl
      ansible.builtin.apt:
        { name: ["kubelet={{ version }}-*", "kubectl={{ version }}-*"], allow_change_held_packages: true }
    - name: Hold the packages
      ansible.builtin.command: apt-mark hold {{ packages | join(' ') }}
    - name: Restart the kubelet
      ansible.builtin.systemd: { name: kubelet, state: restarted, daemon_reload: true }
    - name: Wait for Ready
      ansible.builtin.command: >-
        kubectl wait node/{{ inventory_hostname }} --for=condition=Ready
        --for=jsonpath={.status.nodeInfo.kubeletVersion}=v{{ version }}
      <<: [*retry, *on_admin_host]
    - name: Uncordon
      ansible.builtin.command: kubectl uncordon {{ inventory_hostname }}
      <<: [*retry, *on_admin_host]
