set -e
trap '' HUP PIPE
systemctl daemon-reload
systemctl reset-failed kubelet 2>/dev/null || true
systemctl restart kubelet
