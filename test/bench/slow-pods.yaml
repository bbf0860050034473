# Two pods for each of six workers, which take 15 s to stop and 10 s to start.
apiVersion: v1
kind: Namespace
metadata: { name: bench }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: slow, namespace: bench }
spec:
  replicas: 12
  selector: { matchLabels: { app: slow } }
  template:
    metadata: { labels: { app: slow } }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: slow } }
      containers:
        - name: slow
          image: registry.k8s.io/lab/web:1
          env: [{ name: STARTUP_SECONDS, value: "10" }]
          readinessProbe: { httpGet: { path: /, port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 }
          lifecycle: { preStop: { sleep: { seconds: 15 } } }
---
# Three nodes' pods, and the canary's two, which may have landed on them.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: slow, namespace: bench }
spec:
  maxUnavailable: 8
  selector: { matchLabels: { app: slow } }
