# Has the shape of kind's volume provisioner, a single replica that may run on a control plane. It makes no volumes.
apiVersion: v1
kind: Namespace
metadata: { name: local-path-storage }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: local-path-provisioner, namespace: local-path-storage }
spec:
  selector: { matchLabels: { app: local-path-provisioner } }
  template:
    metadata: { labels: { app: local-path-provisioner } }
    spec:
      tolerations: [{ key: node-role.kubernetes.io/control-plane, effect: NoSchedule }]
      containers: [{ name: local-path-provisioner, image: registry.k8s.io/lab/web:1 }]
