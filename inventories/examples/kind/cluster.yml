# kind create cluster --config cluster.yml
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: kuberoll
nodes:
  - role: control-plane
    image: &image kindest/node:v1.32.3
  - role: worker
    image: *image
  - role: worker
    image: *image
