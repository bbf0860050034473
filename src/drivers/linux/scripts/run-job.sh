# needrestart, after someone else's apt, may restart the unit. The job is then lost, and must not begin again.
cd "${0%/*}" || exit
[ ! -e started ] || exit 0
exec 9<.
flock 9
umask 077
: >started
exec >stdout 2>stderr
mkdir work
(umask 022; record=$PWD; cd /; exec /bin/sh "$record/script" "$record/work") </dev/null 9<&-
echo $? >.code
rm -rf script work
sync .code stdout stderr
mv .code code
sync .
