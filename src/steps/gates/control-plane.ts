import type { EtcdHealth, HostReader } from "../../host/types.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { awaitedNode } from "../../kube/node-health.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { COMPONENTS } from "../../survey/components.js";
import type { Component, Member } from "../../survey/types.js";
import { SECOND } from "../../util/duration.js";
import { attempt, type Reading } from "../../util/reading.js";
import { awaitedStaticPods } from "./static-pods.js";

export function mirrorKey(component: Component, { nodeName }: Member): string {
  return `${SYSTEM_NAMESPACE}/${component}-${nodeName}`;
}

/** etcd is among them only where it is stacked. */
export function componentsOn(member: Member): Component[] {
  return COMPONENTS.filter((component) => component !== "etcd" || member.components.etcd !== undefined);
}

export async function awaitedApiServer(host: HostReader): Promise<string | undefined> {
  const reply = await attempt(() => host.apiGet("/readyz"));
  return reply.value?.status === 200 ? undefined : `the API server on ${host.name} to be ready`;
}

export async function awaitedEtcd(host: HostReader, excused?: string): Promise<string | undefined> {
  return awaitedEtcdHealth(await attempt(() => host.etcdHealth()), excused);
}

export function healthyMembers({ members }: EtcdHealth): string[] {
  return members.filter(({ healthy }) => healthy).map(({ name }) => name);
}

/** Asks for no alarm, and for the health of these members alone. */
export function awaitedEtcdAsBefore(reading: Reading<EtcdHealth>, names: readonly string[] = []): string | undefined {
  if (!reading.value) return names.length > 0 ? awaitedEtcdHealth(reading) : undefined;
  const members = reading.value.members.filter(({ name }) => names.includes(name));
  return awaitedEtcdHealth({ value: { ...reading.value, members } });
}

/** `excused` names a member that is known to be changing. */
export function awaitedEtcdHealth({ value: health, error }: Reading<EtcdHealth>, excused?: string): string | undefined {
  if (!health) return `etcd to answer (${error})`;
  if (health.alarms.length > 0) return `etcd's alarm to be cleared (${health.alarms.join(", ")})`;
  const ailing = health.members.find((member) => !member.healthy && member.name !== excused);
  return ailing && `etcd member ${ailing.name} to be healthy${ailing.problem ? ` (${ailing.problem})` : ""}`;
}

/** Its Node, its mirror pods and, since those can be stale, its API server's own word. */
export async function awaitedControlPlane(
  cluster: LiveCluster,
  member: Member,
  host: HostReader,
): Promise<string | undefined> {
  if (cluster.problem !== undefined) return "the API to answer";
  const keys = componentsOn(member).map((component) => mirrorKey(component, member));
  return (
    awaitedNode(cluster, member.nodeName) ??
    (await awaitedStaticPods({ cluster, member, host }, keys)) ??
    awaitedApiServer(host)
  );
}

/** Any reply shows that the way there works, a refusal of anonymous callers too. */
export async function endpointAnswers(host: HostReader, endpoint: string): Promise<boolean> {
  const reply = await attempt(() =>
    host.http({ url: `${endpoint}/readyz`, verifyCertificate: false, timeoutMs: 5 * SECOND }),
  );
  return [200, 401, 403].includes(reply.value?.status ?? 0);
}
