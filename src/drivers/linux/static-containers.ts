import type { HostFacts } from "../../host/facts.js";
import type { StaticContainer } from "../../host/types.js";
import { sh } from "../../util/shell.js";
import { IDENTITY, readIdentity } from "./identity.js";
import { OWNER } from "./install/owner.js";
import { BASICS, type Remote, run, SECTIONS, Sections } from "./remote.js";
import { RUNTIME } from "./runtime.js";

/** A static pod's UID has no dashes. */
const STATIC_UID = /^[0-9a-f]{32}$/;
const LOG_LINK = /^([^_]+)_([^_]+)_(.+)-([0-9a-f]{64})\.log .*_([^_/]+)\/[^/]+\/[^/]+$/;

/** The kubelet does not always make its log links, so they serve only where the runtime cannot be asked. */
const LIST = sh`${BASICS}
${SECTIONS}
${IDENTITY}
${OWNER}
${RUNTIME}
labels() { grep -E '^ *"(id|ID|io\.kubernetes\.(pod|container)\.[a-z]*)": '; }
ask_crictl() { has crictl && cri --timeout 20s ps -o json | labels; }
ask_ctr() {
  [ "$runtime" = containerd ] && has ctr || return
  for id in $(ctr --address "$socket" --timeout 20s -n k8s.io containers ls -q \
    'labels."io.cri-containerd.kind"==container,labels."io.kubernetes.pod.uid"~="^[0-9a-f]+$"'); do
    ctr --address "$socket" --timeout 20s -n k8s.io containers info "$id"
  done | labels
}
find_kubelet
find_runtime
identity_sections /etc/kubernetes/kubelet.conf
section labels
ask_crictl || ask_ctr || { section links; find /var/log/containers/ -type l -printf '%f %l\n'; }
section running
cat /proc/[0-9]*/cgroup 2>/dev/null | grep -oE '[0-9a-f]{64}' | sort -u`;

/** Each container's id comes before the labels that the kubelet gave it. */
function fromLabels(text: string): StaticContainer[] {
  return text.split(/^(?= *"id":)/im).map((part) => {
    const value = (key: string): string => part.match(new RegExp(`${key}": "([^"]*)"`, "i"))?.[1] ?? "";
    return {
      pod: value("pod.name"),
      namespace: value("pod.namespace"),
      podHash: value("pod.uid"),
      name: value("container.name"),
      id: value('"id'),
    };
  });
}

function fromLink(line: string): StaticContainer {
  const [, pod = "", namespace = "", name = "", id = "", podHash = ""] = line.match(LOG_LINK) ?? [];
  return { pod, namespace, podHash, name, id };
}

/** The cgroups show which of them run, whatever the runtime. */
export async function staticContainers(remote: Remote, look: () => Promise<HostFacts>): Promise<StaticContainer[]> {
  const found = new Sections(await run(remote, "list the containers of static pods", LIST));
  const running = new Set(found.lines("running"));
  const { name: certified, lost } = readIdentity(found);
  const suffix = `-${lost ? (await look()).node?.name : certified}`;
  return [...fromLabels(found.raw("labels")), ...found.lines("links").map(fromLink)]
    .filter(({ id, podHash }) => running.has(id) && STATIC_UID.test(podHash))
    .map(({ pod, ...rest }) => ({ pod: pod.endsWith(suffix) ? pod.slice(0, -suffix.length) : pod, ...rest }));
}
