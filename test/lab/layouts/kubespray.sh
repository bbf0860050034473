# shellcheck shell=bash
# An imitation of what Kubespray builds: bare binaries, its own kubelet unit,
# etcd as a host service, its own CoreDNS, and workers that reach the API through a local static pod.
# shellcheck source=binary.sh
source "$LAB_SRC/layouts/binary.sh"

ETCD_SSL=/etc/ssl/etcd/ssl
LOCAL_API=https://127.0.0.1:6443

install_node() {
  install_binaries "$1"
  on "$1" sh -ec "mkdir /etc/kubernetes/ssl; ln -s ssl /etc/kubernetes/pki"
}

make_etcd_certificates() {
  local names=IP:127.0.0.1 key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365)
  for host in $(control_planes); do names+=,IP:$(ip_of "$host"); done
  mkdir "$STATE/etcd"
  cd "$STATE/etcd" || return
  openssl req -x509 "${key[@]}" -subj /CN=etcd-ca -keyout ca-key.pem -out ca.pem
  for host in $(control_planes); do
    for name in {member,admin,node}-"$host"; do
      openssl req -x509 "${key[@]}" -subj "/CN=$name" -CA ca.pem -CAkey ca-key.pem -keyout "$name-key.pem" -out "$name.pem" \
        -addext "subjectAltName=$names" -addext basicConstraints=CA:FALSE
    done
  done
}

start_etcd() {
  local ip members
  ip=$(ip_of "$1")
  members=$(for host in $(control_planes); do echo "$host=https://$(ip_of "$host"):2380"; done | paste -sd,)
  on "$1" mkdir -p $ETCD_SSL
  tar -C "$STATE/etcd" -c . | on "$1" tar -x -C $ETCD_SSL
  tar -C "$CACHE/etcd" -c . | on "$1" tar -x -C /usr/local/bin
  on "$1" tee /etc/etcd.env <<ENV
ETCD_NAME=$1
ETCD_DATA_DIR=/var/lib/etcd
ETCD_INITIAL_CLUSTER=$members
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://$ip:2380
ETCD_LISTEN_PEER_URLS=https://$ip:2380
ETCD_ADVERTISE_CLIENT_URLS=https://$ip:2379
ETCD_LISTEN_CLIENT_URLS=https://$ip:2379,https://127.0.0.1:2379
$(for side in ETCD ETCD_PEER; do
    printf "${side}_%s\n" CLIENT_CERT_AUTH=true TRUSTED_CA_FILE=$ETCD_SSL/ca.pem \
      "CERT_FILE=$ETCD_SSL/member-$1.pem" "KEY_FILE=$ETCD_SSL/member-$1-key.pem"
  done)
ENV
  printf '[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\nRestart=always\n[Install]\nWantedBy=multi-user.target\n' |
    on "$1" tee /etc/systemd/system/etcd.service
  on "$1" systemctl enable --now etcd
}

before_init() {
  (make_etcd_certificates)
  each_of "$(control_planes)" start_etcd
}

cluster_settings() {
  cat <<YAML
certificatesDir: /etc/kubernetes/ssl
apiServer: { certSANs: [localhost, 127.0.0.1] }
etcd:
  external:
    endpoints: [$(for host in $(control_planes); do echo "'https://$(ip_of "$host"):2379'"; done | paste -sd,)]
    caFile: $ETCD_SSL/ca.pem
    certFile: $ETCD_SSL/node-cp1.pem
    keyFile: $ETCD_SSL/node-cp1-key.pem
YAML
}

# The lab has no nginx image, so the pod borrows its host's haproxy.
add_local_proxy() {
  {
    sed 's/bind :6443/bind 127.0.0.1:6443/' "$LAB_SRC/rootfs/etc/haproxy/haproxy.cfg"
    balancer_servers
  } | on "$1" tee /etc/haproxy/haproxy.cfg
  on "$1" tee /etc/kubernetes/manifests/nginx-proxy.yml <<YAML
apiVersion: v1
kind: Pod
metadata: { name: nginx-proxy, namespace: kube-system, labels: { k8s-app: kube-nginx } }
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  volumes: [{ name: host, hostPath: { path: / } }]
  containers:
    - name: nginx-proxy
      image: registry.k8s.io/lab/web:1
      command: [chroot, /host, /usr/sbin/haproxy, -W, -db, -f, /etc/haproxy/haproxy.cfg]
      volumeMounts: [{ name: host, mountPath: /host, readOnly: true }]
YAML
  wait_for 120 "$1's proxy" on "$1" curl -fsk $LOCAL_API/readyz
}

take_over_kubelet() {
  if [[ $1 == w* ]]; then add_local_proxy "$1"; fi
  echo 'KUBELET_ARGS="--config=/etc/kubernetes/kubelet-config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"' |
    on "$1" tee /etc/kubernetes/kubelet.env
  on "$1" sh -ec "cp /var/lib/kubelet/config.yaml /etc/kubernetes/kubelet-config.yaml
    sed -i 's,server: .*,server: $LOCAL_API,' /etc/kubernetes/kubelet.conf
    rm -r /etc/systemd/system/kubelet.service.d
    sed -i 's,^ExecStart=.*,EnvironmentFile=-/etc/kubernetes/kubelet.env\n& \$KUBELET_ARGS,' /etc/systemd/system/kubelet.service
    systemctl daemon-reload
    systemctl restart kubelet"
}

after_join() {
  on cp1 mv /root/kubeadm.yaml /etc/kubernetes/kubeadm-config.yaml
  each_of "$(nodes)" take_over_kubelet
  admin kubectl -n kube-system get configmap kube-proxy -o yaml | sed "s,server: .*,server: $LOCAL_API," | admin kubectl replace -f -
  admin kubectl -n kube-system delete pods -l k8s-app=kube-proxy
  admin kubectl -n kube-system set env deployment/coredns MANAGED_BY=kubespray
  admin kubectl -n kube-system rollout status deployment/coredns
}

check_etcd() { expect "$1 etcd" active "$(on "$1" systemctl is-active etcd)"; }

check_addons() {
  expect "CoreDNS left alone" kubespray "$(field '{.spec.template.spec.containers[0].env[0].value}' -n kube-system deployment coredns)"
  expect "kube-proxy's server" "server: $LOCAL_API" "$(field '{.data}' -n kube-system configmap kube-proxy | grep -oP 'server: [^\\]+')"
}
