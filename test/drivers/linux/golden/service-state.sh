if systemctl -q is-active -- chrony; then echo active; fi
if systemctl -q is-enabled -- chrony 2>/dev/null; then echo enabled; fi
