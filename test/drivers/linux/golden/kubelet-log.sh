journalctl -q -u kubelet -n 20 -o cat --no-pager
