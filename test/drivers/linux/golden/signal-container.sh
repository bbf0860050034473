id=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
processes() { grep -ls "$id" /proc/[0-9]*/cgroup | xargs -r grep -Ls conmon | cut -d / -f 3; }
kill -TERM $(processes) 2>/dev/null || true
