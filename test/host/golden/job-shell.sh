printf %s 'export NAME='\''it'\''\'\'''\''s'\''
echo '\''hello'\''
' >"$1/command" || exit
cd -- /srv || exit
began=$(date +%s%3N)
timeout -k 5 1.5 /bin/sh "$1/command"
code=$?
# One that had to be killed has timed out just the same.
if [ $code = 137 ] && [ $(($(date +%s%3N) - began)) -ge 1500 ]; then code=124; fi
exit $code
