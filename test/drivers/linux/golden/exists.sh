if [ -e '/etc/a file' ]; then echo yes; fi
