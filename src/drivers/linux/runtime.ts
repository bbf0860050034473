import { KuberollError } from "../../util/errors.js";
import { type Script, sh } from "../../util/shell.js";
import { OWNER } from "./install/owner.js";
import { BASICS, type Remote, run } from "./remote.js";

/** Needs `find_kubelet` to have run. */
export const RUNTIME = sh`# Sets socket to the path of the kubelet's CRI socket, and runtime to its kind.
find_runtime() {
  socket=$(flag_values container-runtime-endpoint | head -n 1)
  [ -n "$socket" ] || socket=$(sed -n 's/^containerRuntimeEndpoint: *//p' /var/lib/kubelet/instance-config.yaml \
    $(flag_values config) 2>/dev/null </dev/null | tr -d "\"'" | grep . | head -n 1)
  socket=\${socket#unix://}
  : "\${socket:=/run/containerd/containerd.sock}"
  case $socket in *crio*) runtime=cri-o ;; *docker*) runtime=docker ;; *containerd*) runtime=containerd ;; *) runtime= ;; esac
}
cri() { crictl --runtime-endpoint "unix://$socket" --image-endpoint "unix://$socket" "$@"; }`;

/** Sets `id`, and defines `processes`, which lists that container's. */
function container(id: string): Script {
  if (!/^[0-9a-f]{64}$/.test(id)) throw new KuberollError(`${JSON.stringify(id)} is not a container's id`);
  return sh`id=${id}
processes() { grep -ls "$id" /proc/[0-9]*/cgroup | xargs -r grep -Ls conmon | cut -d / -f 3; }`;
}

export async function signalContainer(remote: Remote, id: string): Promise<void> {
  const script = sh`${container(id)}
kill -TERM $(processes) 2>/dev/null || true`;
  await run(remote, `signal the container ${id.slice(0, 12)}`, script);
}

export async function stopContainer(remote: Remote, id: string): Promise<void> {
  const script = sh`${BASICS}
${OWNER}
${RUNTIME}
${container(id)}
has_stopped_within() {
  tries=$(($1 * 5))
  while [ -n "$(processes)" ]; do
    [ $((tries -= 1)) -ge 0 ] || return 1
    sleep 0.2
  done
}
has_stopped_within 0 && exit 0
find_kubelet
find_runtime
if has crictl && cri --timeout 60s stop --timeout 30 "$id" >/dev/null; then exit 0; fi
kill -TERM $(processes) 2>/dev/null
has_stopped_within 30 && exit 0
kill -KILL $(processes) 2>/dev/null
has_stopped_within 10 || die "its processes outlived SIGKILL"`;
  await run(remote, `stop the container ${id.slice(0, 12)}`, script);
}

/** From the log file that was written last, which for a pod that keeps crashing is its latest try. */
export async function staticPodLog(remote: Remote, pod: string, lines: number): Promise<string> {
  const script = sh`newest=$(ls -t /var/log/pods/*_${pod}-*_????????????????????????????????/*/*.log 2>/dev/null | head -n 1)
[ -z "$newest" ] || tail -n ${lines} "$newest"`;
  return (await run(remote, `read the log of ${pod}`, script)).replace(/^\S+ std(?:out|err) [FP] /gm, "");
}
