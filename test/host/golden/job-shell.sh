printf %s 'export NAME='\''it'\''\'\'''\''s'\''
echo '\''hello'\''
' >"$1/command" || exit
cd -- /srv || exit
now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }
began=$(now_ms)
timeout -k 5 1.5 /bin/sh "$1/command"
code=$?
# One that had to be killed has timed out just the same.
if [ $code = 137 ] && [ $(($(now_ms) - began)) -ge 1500 ]; then code=124; fi
exit $code
