set -e
trap '' HUP PIPE
systemctl daemon-reload
# A kubelet that has been crashing may have used up its starts.
systemctl reset-failed kubelet 2>/dev/null || true
systemctl restart kubelet
