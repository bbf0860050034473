. lib/runtime.sh
require_kubelet
find_runtime
has_ctr() { [ "$runtime" = containerd ] && has ctr; }
local_images() {
  if has_ctr; then ctr --address "$socket" -n k8s.io images ls -q
  elif has crictl; then cri --timeout 60s images -o json | tr '"' '\n'
  else cat /var/lib/containers/storage/*-images/images.json 2>/dev/null | tr '"' '\n'
  fi
}
containerd_settings() { cat /etc/containerd/config.toml /etc/containerd/conf.d/*.toml 2>/dev/null | grep -v '^ *#'; }
hosts_folder=$(containerd_settings | sed -n "s/^ *config_path *= *[\"']\(\/[^\"':]*\).*/\1/p" | head -n 1)
: "${hosts_folder:=/etc/containerd/certs.d}"
has_inline_registries() { containerd_settings | grep -qE 'registry\.(mirrors|configs)\.'; }
