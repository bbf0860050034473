if systemctl -q is-active -- "$1"; then echo active; fi
if systemctl -q is-enabled -- "$1" 2>/dev/null; then echo enabled; fi
