ansible_user: "{{ lookup('env', 'CLUSTER_USER') | default('rocky', true) }}"
ansible_become: true
