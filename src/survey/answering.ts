import type { EtcdHealth, HostReader } from "../host/types.js";
import { isMirror, isReady } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import { COMPONENTS } from "./components.js";
import type { ReadOnlySite } from "./contact.js";
import type { Component, Member } from "./types.js";

const HEALTH_PORTS = { "kube-controller-manager": 10257, "kube-scheduler": 10259 };

export async function answers(
  host: HostReader,
  member: Member,
  component: Component,
  etcd?: EtcdHealth,
): Promise<boolean> {
  if (component === "etcd")
    return etcd?.members.some(({ name, healthy }) => name === member.nodeName && healthy) ?? false;
  if (component === "kube-apiserver") return (await host.apiGet("/readyz")).status === 200;
  const url = `https://127.0.0.1:${HEALTH_PORTS[component]}/healthz`;
  return (await host.http({ url, verifyCertificate: false, timeoutMs: 5 * SECOND })).status === 200;
}

/**
 * A kubelet can take over a minute to report a restarted static pod, so each component whose mirror pod is not ready is
 * asked itself. Returns the names of the mirror pods of those that say that they are healthy.
 */
export async function findAnswering(
  site: ReadOnlySite,
  controlPlanes: readonly Member[],
  pods: readonly Pod[],
  etcd: EtcdHealth | undefined,
): Promise<Set<string>> {
  const ready = new Set(pods.filter((pod) => isMirror(pod) && isReady(pod)).map(({ metadata }) => metadata.name));
  const asked = controlPlanes.flatMap((member) =>
    COMPONENTS.map(async (component) => {
      const pod = `${component}-${member.nodeName}`;
      if (!member.facts || !member.components[component] || ready.has(pod)) return [];
      return (await attempt(() => answers(site.host(member.name), member, component, etcd))).value ? [pod] : [];
    }),
  );
  return new Set((await Promise.all(asked)).flat());
}
