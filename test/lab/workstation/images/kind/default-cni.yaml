# Stands in for kindnet. The last octet of a node's address numbers its pod subnet.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: kindnet, namespace: kube-system }
spec:
  selector: { matchLabels: { app: kindnet } }
  template:
    metadata: { labels: { app: kindnet } }
    spec:
      hostNetwork: true
      tolerations: [{ operator: Exists }]
      volumes: [{ name: cni, hostPath: { path: /etc/cni/net.d } }]
      containers:
        - name: kindnet-cni
          image: registry.k8s.io/lab/web:1
          securityContext: { capabilities: { add: [NET_ADMIN] } }
          volumeMounts: [{ name: cni, mountPath: /etc/cni/net.d }]
          env: [{ name: ADDRESS, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }]
          command:
            - sh
            - -ec
            - |
              own=${ADDRESS##*.}
              for peer in $(seq 2 9); do
                [ $peer = $own ] || ip route replace 10.244.$peer.0/24 via ${ADDRESS%.*}.$peer
              done
              cat >/etc/cni/net.d/10-kindnet.conflist <<JSON
              {"cniVersion": "1.0.0", "name": "kindnet", "plugins": [{"type": "ptp", "ipam": {"type": "host-local",
                "dataDir": "/run/cni-ipam", "subnet": "10.244.$own.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
              JSON
              exec web
