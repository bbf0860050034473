import type { StaticContainer } from "../../host/types.js";
import { facts } from "./facts/index.js";
import { readIdentity } from "./identity.js";
import { ask, type Remote, script } from "./remote.js";

/** A static pod's UID has no dashes. */
const STATIC_UID = /^[0-9a-f]{32}$/;
const LOG_LINK = /^([^_]+)_([^_]+)_(.+)-([0-9a-f]{64})\.log .*_([^_/]+)\/[^/]+\/[^/]+$/;

/** Each container's id comes before the labels that the kubelet gave it. */
function fromLabels(text: string): StaticContainer[] {
  return text.split(/^(?="id":)/im).map((part) => {
    const value = (key: string): string => part.match(new RegExp(`${key}": *"([^"]*)"`, "i"))?.[1] ?? "";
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
export async function staticContainers(remote: Remote): Promise<StaticContainer[]> {
  const found = await ask(remote, "list the containers of static pods", script("static-containers"));
  const running = new Set(found.lines("running"));
  const { name: certified, lost } = readIdentity(found);
  const suffix = `-${lost ? (await facts(remote)).node?.name : certified}`;
  return [...fromLabels(found.raw("labels")), ...found.lines("links").map(fromLink)]
    .filter(({ id, podHash }) => running.has(id) && STATIC_UID.test(podHash))
    .map(({ pod, ...rest }) => ({ pod: pod.endsWith(suffix) ? pod.slice(0, -suffix.length) : pod, ...rest }));
}
