boot_id=$1
[ "$(cat /proc/sys/kernel/random/boot_id)" = "$boot_id" ] || exit 0
systemd-run --quiet --description="kuberoll reboot" /bin/sh -c 'sleep 1; exec systemctl reboot'
