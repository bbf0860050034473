kube_version: 1.33.4
drain_timeout: 360s
drain_grace_period: 300
