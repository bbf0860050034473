# Joins standard input and output to a TCP connection, by the first of the programs named after these that the host has.
# Every relay says on stderr when it has connected, and ends within a second of the end of its input.
address=$1 port=$2
shift 2
by_socat() {
  case $address in *:*) address="[$address]" ;; esac
  exec socat -d -d - "TCP:$address:$port,nodelay"
}
by_python3() {
  exec python3 -I -S -c '
import os, socket, sys, threading, time
peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
os.write(2, b"relay connected\n")
def download():
    try:
        for data in iter(lambda: peer.recv(65536), b""):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)
threading.Thread(target=download).start()
try:
    for data in iter(lambda: os.read(0, 65536), b""):
        peer.sendall(data)
    peer.shutdown(socket.SHUT_WR)
    time.sleep(1)
finally:
    os._exit(0)' "$address" "$port"
}
# shellcheck disable=SC2016 # These are bash's.
by_bash() {
  exec bash --norc -c '
exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit
echo relay connected >&2
exec 2>/dev/null
cat <&3 & down=$!
{ cat <&4 >&3; sleep 1; kill $down; } >/dev/null &
wait $down' relay "$address" "$port"
}
by_nc() {
  nc -h 2>&1 | grep -q -e '-q ' && exec nc -v -q 1 "$address" "$port"
  exec nc -v "$address" "$port"
}
for program; do if command -v "$program" >/dev/null; then "by_$program"; fi; done
echo no relay program >&2
