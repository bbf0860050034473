set -e
. lib/job-records.sh
if [ -L "$state/restore" ]; then
  rm -f "$manifests/kuberoll-restore.yaml"
  rm -rf "$(readlink "$state/restore")" "$state/restore"
fi
lock_jobs
in_use=
for job in "$jobs"/*; do
  case $(job_state "$job") in
    exited | lost) forget "$job" ;;
    running) [ "$(cat "$job/kind")" = shell ] || in_use=yes ;;
  esac
done
[ -z "$in_use" ] || exit 0
rm -f "$state"/stage/*/ready "$state"/kept/*/files
rm -rf "$state/stage" "$state/kept" "$state/kubelet-client.key"
