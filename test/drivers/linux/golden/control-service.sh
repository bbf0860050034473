systemctl enable --no-reload -- chrony
