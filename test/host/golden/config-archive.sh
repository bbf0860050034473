cd /etc/kubernetes/ || exit 2
tar --anchored --exclude=./tmp --transform='s,^\.,etc/kubernetes,S' -czf - .
