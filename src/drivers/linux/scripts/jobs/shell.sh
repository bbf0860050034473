# Takes the job's folder, the user's script, where it runs and, if it has one, its time limit in seconds and in ms.
# They have no names here, since /etc/environment may set any.
. lib/basics.sh
printf %s "$2" >"$1/command" || exit
cd -- "$3" || exit
export USER=root LOGNAME=root
use_environment '[A-Za-z_][A-Za-z0-9_]*'
[ $# -gt 3 ] || exec /bin/sh "$1/command"
began=$(now_ms)
timeout -k 5 "$4" /bin/sh "$1/command"
code=$?
# One that had to be killed has timed out just the same.
if [ $code = 137 ] && [ $(($(now_ms) - began)) -ge "$5" ]; then code=124; fi
exit $code
