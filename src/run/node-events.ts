import { ApiClient } from "../kube/client.js";
import { Collection, inNamespace } from "../kube/paths.js";
import { attempt } from "../util/reading.js";
import type { Run } from "./context.js";
import type { RunEventBody } from "./events.js";

const REASONS = { done: "MaintenanceFinished", failed: "MaintenanceFailed", stopped: "MaintenanceStopped" } as const;

/** Writes the beginning and end of each disruptive play as Kubernetes Events on its Node. One that is refused is dropped. */
export function nodeEventWriter({
  id,
  schedule,
  survey,
  site,
  controlPlanes,
  lock,
}: Pick<Run, "id" | "schedule" | "survey" | "site" | "controlPlanes" | "lock">): {
  observe(event: RunEventBody): void;
  flush(): Promise<void>;
} {
  const api = new ApiClient(controlPlanes, undefined, undefined, () => lock.confirm());
  const nodeNames = new Map(survey.members.map(({ name, nodeName }) => [name, nodeName]));
  const disruptive = new Set(schedule.filter((play) => play.disruptive).map((play) => play.name));
  const underWay = new Set<Promise<unknown>>();
  let count = 0;

  function observe(event: RunEventBody): void {
    if ((event.type !== "host-started" && event.type !== "host-finished") || !disruptive.has(event.play)) return;
    const name = nodeNames.get(event.host);
    if (!name || lock.isLost) return;
    const time = new Date(site.clock.now()).toISOString();
    const putOff = event.type === "host-finished" ? event.putOff : undefined;
    const version = event.type === "host-started" && event.version ? ` (v${event.version})` : "";
    const body = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: `kuberoll.${id}.${lock.epoch}.${++count}`, namespace: "default" },
      // `kubectl describe node` looks for Events whose UID is the Node's name, as the kubelet writes them.
      involvedObject: { apiVersion: "v1", kind: "Node", name, uid: name },
      type: putOff || (event.type === "host-finished" && event.outcome === "failed") ? "Warning" : "Normal",
      reason:
        event.type === "host-started" ? "MaintenanceStarted" : putOff ? "MaintenancePutOff" : REASONS[event.outcome],
      message: `${event.play}${version}, by ${site.admin.identity}${putOff ? `: ${putOff.details[0] ?? putOff.message}` : ""}`,
      source: { component: "kuberoll" },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    const sending = attempt(() => api.send({ method: "POST", path: inNamespace(Collection.events, "default"), body }));
    underWay.add(sending);
    void sending.then(() => underWay.delete(sending));
  }
  return { observe, flush: async () => void (await Promise.all(underWay)) };
}
