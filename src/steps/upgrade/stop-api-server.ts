import type { NodeFacts } from "../../host/facts.js";
import type { HostReader } from "../../host/types.js";
import { apiListenerOf, flagValue } from "../../kube/flags.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { apiServerCommand } from "../../survey/components.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Component } from "../../survey/types.js";
import { sleep } from "../../util/clock.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import type { HostOfPlay, StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { awaitedApiServer, endpointAnswers } from "../gates/control-plane.js";
import { baselineOf } from "../node/settle.js";
import { waitAtMost } from "../waiting.js";

/**
 * An API server hangs while its etcd member is replaced, and a load balancer leaves open connections with it. Kubelets
 * on those stop reporting, their Nodes go NotReady, and their pods leave their Services. On SIGTERM, which is kubeadm's
 * documented remedy, it sends its clients away, then lingers for a minute before its kubelet starts it again.
 */

/** With fewer, etcd stops for every API server, so there is none to go to and no controller to mark a Node. */
export const FEWEST_CONTROL_PLANES = 3;
/**
 * Time for a virtual IP to move, and within the 40 s for which a silent kubelet's Node stays Ready. kube-vip can take
 * 24 s: its lease of 15 s, and on either side of that one of its tries, which are up to 4.4 s apart.
 */
const FAILOVER_MS = 30 * SECOND;
const OTHER_SERVER_MS = 15 * SECOND;
const LINGER_MS = MINUTE;
const POLL_MS = SECOND / 4;
const CLOSING_POLL_MS = 50;
const LOOPBACK = ["127.0.0.1", "::1", "localhost"];
const FIX = "Look at that API server's log, then run the same command again.";

/** The containers as they were when the API server was told to stop. */
export interface StoppedApiServer {
  apiServer: string;
  etcd: string;
  /** The host's kubelet has no other API server to report to. */
  strandsKubelet: boolean;
}

async function containerOf(host: HostReader, component: Component): Promise<string | undefined> {
  return (await host.staticContainers()).find(
    ({ namespace, pod, name }) => namespace === SYSTEM_NAMESPACE && pod === component && name === component,
  )?.id;
}

/** What other hosts may call this one. */
function ownNames(context: HostOfPlay, facts: NodeFacts): (string | undefined)[] {
  const member = requireMember(context);
  return [flagValue(apiServerCommand(facts), "advertise-address"), member.nodeName, member.facts?.hostname];
}

function isAt(url: string | undefined, names: readonly (string | undefined)[]): boolean {
  return url !== undefined && URL.canParse(url) && names.includes(new URL(url).hostname.replace(/^\[|\]$/g, ""));
}

/** Whether the clients of this host's API server, who reach it at `endpoint`, could go to another. */
export function hasOtherApiServers(context: HostOfPlay, facts: NodeFacts, endpoint: string | undefined): boolean {
  return (
    context.settings.stopApiServer &&
    controlPlanesOf(context.survey).length >= FEWEST_CONTROL_PLANES &&
    !isAt(endpoint, ownNames(context, facts))
  );
}

export function canStopApiServer(context: StepContext, facts: NodeFacts): boolean {
  return (
    context.host.signalContainer !== undefined &&
    hasOtherApiServers(context, facts, baselineOf(context).witness?.endpoint)
  );
}

async function awaitedOtherApiServer({ survey, member, run }: StepContext): Promise<string | undefined> {
  const others = controlPlanesOf(survey).filter((other) => other !== member);
  const awaited = await Promise.all(others.map(({ name }) => awaitedApiServer(run.directHost(name))));
  return awaited.includes(undefined) ? undefined : "another API server to be ready";
}

/** For a change that cannot start without the other control planes anyway. */
export function awaitOtherApiServer(context: StepContext): Promise<void> {
  return context.waitUntil(() => awaitedOtherApiServer(context), {
    pollMs: 2 * POLL_MS,
    fix: "Fix the other control planes first, then run the same command again.",
  });
}

/** One try can miss: a connection drops, or a readiness check fails once. */
async function hasOtherApiServer(context: StepContext): Promise<boolean> {
  const unmet = await waitAtMost(context, () => awaitedOtherApiServer(context), OTHER_SERVER_MS, POLL_MS);
  if (unmet === undefined) return true;
  const message = `Waited in vain for ${unmet}. This host's keeps its clients, and will hang while etcd is replaced.`;
  context.notice("warning", message);
  return false;
}

/** Whether the cluster's endpoint comes to answer, from this host and from a worker. */
async function failsOver(context: StepContext, endpoint: string): Promise<boolean> {
  const { hostName, survey, run, notice } = context;
  const { witness } = baselineOf(context);
  const routes = [{ host: hostName, endpoint }, ...(witness ? [witness] : [])];
  async function awaitedRoute({ host, endpoint }: (typeof routes)[number]): Promise<string | undefined> {
    // A balancer that has not noticed yet fails one request in so many.
    for (const _ of controlPlanesOf(survey)) {
      if (!(await endpointAnswers(run.directHost(host), endpoint)))
        return `${endpoint} to lead ${host} to another API server`;
    }
    return undefined;
  }
  const awaitedRoutes = async (): Promise<string | undefined> =>
    (await Promise.all(routes.map(awaitedRoute))).find(Boolean);
  const unmet = await waitAtMost(context, awaitedRoutes, FAILOVER_MS, POLL_MS);
  if (unmet === undefined) return true;
  const message = `Waited in vain for ${unmet}. This host's is started again, and will hang while etcd is replaced.`;
  notice("warning", message);
  return false;
}

/** Moves the clients of this host's API server to the others. Returns nothing unless it is still down. */
export async function stopApiServer(context: StepContext, facts: NodeFacts): Promise<StoppedApiServer | undefined> {
  const { host, waitUntil } = context;
  if (!canStopApiServer(context, facts) || !(await hasOtherApiServer(context))) return undefined;
  const [apiServer, etcd] = await Promise.all([containerOf(host, "kube-apiserver"), containerOf(host, "etcd")]);
  if (!apiServer || !etcd) return undefined;

  await host.signalContainer?.(apiServer);
  const { address, port } = apiListenerOf(apiServerCommand(facts));
  const isLingering = async (): Promise<boolean> => (await containerOf(host, "kube-apiserver")) === apiServer;
  await waitUntil(
    async () =>
      (await host.canConnect(address, port)) && (await isLingering())
        ? "its API server to send its clients away"
        : undefined,
    { pollMs: CLOSING_POLL_MS, fix: FIX },
  );

  const itself = [...ownNames(context, facts), ...LOOPBACK];
  const { adminApiServer } = facts;
  const canKubeadmSpareIt = adminApiServer !== undefined && !isAt(adminApiServer, itself);
  if (canKubeadmSpareIt && (await failsOver(context, adminApiServer)) && (await isLingering()))
    return { apiServer, etcd, strandsKubelet: isAt(facts.apiServer, itself) };
  // Clients that have moved do not come back to it.
  await host.stopContainer(apiServer);
  await waitUntil(() => awaitedApiServer(host), { pollMs: 2 * POLL_MS, fix: FIX });
  return undefined;
}

/** Ends the lingering API server as soon as a new etcd runs, so that the kubelet starts it again. */
export async function returnWithEtcd(
  { host, clock }: StepContext,
  { apiServer, etcd }: StoppedApiServer,
  isOver: () => boolean = () => false,
): Promise<void> {
  const began = clock.now();
  while (!isOver() && clock.now() - began < LINGER_MS) {
    const { value: running } = await attempt(() => containerOf(host, "etcd"));
    if (running !== undefined && running !== etcd) break;
    await sleep(clock, 2 * POLL_MS);
  }
  await host.stopContainer(apiServer);
}

/** For when nothing came to replace the API server. It has a failure to report, so it does not insist. */
export async function restartApiServer(context: StepContext, { apiServer }: StoppedApiServer): Promise<void> {
  const { host } = context;
  if ((await containerOf(host, "kube-apiserver")) !== apiServer) return;
  await host.stopContainer(apiServer);
  await waitAtMost(context, () => awaitedApiServer(host), MINUTE, 2 * POLL_MS);
}
