ansible_connection: fake
fake_version: 1.32.3

# Virtual seconds to a real second. `-e fake_speed=0` makes the run instant.
fake_speed: 20

fake_workloads:
  - name: shop/web
    replicas: 4
    budget: { minAvailable: 3 }
    requests: { cpu: 250m, memory: 256Mi }
  - name: shop/checkout
    replicas: 3
    budget: { maxUnavailable: 1 }
    requests: { cpu: 500m, memory: 512Mi }
    startSeconds: 8
  - name: shop/db
    kind: StatefulSet
    replicas: 3
    budget: { maxUnavailable: 1 }
    onePerNode: true
    volume: csi
    startSeconds: 12
  - name: ingress/controller
    replicas: 2
    budget: { minAvailable: 1 }
    onePerNode: true
    stopSeconds: 10
  - name: monitoring/node-exporter
    kind: DaemonSet
