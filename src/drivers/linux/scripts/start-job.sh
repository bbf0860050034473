# The job's script comes on standard input. runner is the text of run-job.sh.
id=$1 kind=$2 format=$3 length=$4 runner=$5
set -e
. lib/job-records.sh
# What a user's script leaves running in the background stays, as it does with Ansible.
if [ "$kind" = shell ]; then kill_mode=process; else kill_mode=control-group; fi
make_state
umask 077
mkdir -p "$jobs"
new=$(mktemp -d "$jobs/.new.XXXXXX")
trap 'rm -rf "$new"' EXIT
trap '' HUP PIPE
cat >"$new/script"
check_length "$new/script" "$length"
exec 9<"$jobs"
flock 9
[ ! -d "$jobs/$id" ] || exit 0
unit=kuberoll-$id-${new##*.}.service
echo "$format" >"$new/format"
echo "$kind" >"$new/kind"
echo "$unit" >"$new/unit"
printf %s "$runner" >"$new/run"
sync "$new/format" "$new/unit"
put_in_place "$new" "$jobs/$id"
if ! systemd-run --quiet --unit="$unit" --description="kuberoll job $id" --property=KillMode=$kill_mode \
  --property=IgnoreSIGPIPE=no --setenv=PATH="$PATH" --setenv=HOME=/root /bin/sh "$jobs/$id/run" 9<&-; then
  systemctl -q is-active "$unit" || [ -e "$jobs/$id/started" ] || { rm -rf "${jobs:?}/$id"; exit 1; }
fi
