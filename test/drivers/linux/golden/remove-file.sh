rm -f -- '/etc/a file'
