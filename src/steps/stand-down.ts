import { awaitedApiServer, endpointAnswers } from "../gates/control-plane.js";
import type { NodeFacts } from "../host/facts.js";
import { commandOf, flagValue } from "../host/flags.js";
import type { HostReader } from "../host/types.js";
import { SYSTEM_NAMESPACE } from "../kube/paths.js";
import { manifestOf } from "../survey/components.js";
import { controlPlanesOf } from "../survey/members.js";
import type { Component } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { MINUTE, SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import { requireMember, type StepContext } from "./step.js";
import { waitAtMost } from "./tasks/waiting.js";

/**
 * An API server hangs while its etcd member is replaced, and a load balancer leaves open connections with it. Kubelets
 * on those stop reporting, their Nodes go NotReady, and their pods leave their Services. On SIGTERM, which is kubeadm's
 * documented remedy, it sends its clients away, then lingers for a minute before its kubelet starts it again.
 */

type Context = StepContext<unknown>;

/** With fewer, etcd stops for every API server, so there is none to go to and no controller to mark a Node. */
const FEWEST_CONTROL_PLANES = 3;
/** Time for a virtual IP to move, and well within the 40 s for which a silent kubelet's Node stays Ready. */
const FAILOVER_MS = 15 * SECOND;
/** Beyond this the API server has ended by itself. */
const LINGER_MS = MINUTE;
const POLL_MS = SECOND / 4;

/** The containers as they were when the API server was told to stand down. */
export interface StoodDown {
  apiServer: string;
  etcd: string;
  /** The host's kubelet has no other API server to report to. */
  strandsKubelet: boolean;
}

interface Route {
  from: HostReader;
  endpoint: string;
}

async function containerOf(host: HostReader, component: Component): Promise<string | undefined> {
  return (await host.staticContainers()).find(
    ({ namespace, pod, name }) => namespace === SYSTEM_NAMESPACE && pod === component && name === component,
  )?.id;
}

function isAt(url: string | undefined, addresses: readonly (string | undefined)[]): boolean {
  return url !== undefined && URL.canParse(url) && addresses.includes(new URL(url).hostname.replace(/^\[|\]$/g, ""));
}

/** A balancer that has not noticed yet fails one request in so many. */
async function awaitedRoute({ from, endpoint }: Route, tries: number): Promise<string | undefined> {
  for (let done = 0; done < tries; done++) {
    if (!(await endpointAnswers(from, endpoint))) return `${endpoint} to lead ${from.name} to another API server`;
  }
  return undefined;
}

async function bringBack(context: Context, containerId: string): Promise<void> {
  await context.host.stopContainer(containerId);
  await context.waitUntil(() => awaitedApiServer(context.host), {
    pollMs: SECOND / 2,
    fix: "Look at that API server's log, then run the same command again.",
  });
}

/**
 * Moves the clients of this host's API server to the others. Returns nothing if that cannot be done, or if the API
 * server is serving again already. `witness` is a worker's way to the API.
 */
export async function standDown(
  context: Context,
  facts: NodeFacts,
  witness?: { host: string; endpoint: string },
): Promise<StoodDown | undefined> {
  const { host, hostName, survey, run, emit } = context;
  const member = requireMember(context);
  const others = controlPlanesOf(survey).filter((other) => other !== member);
  if (!context.settings.standDown || !host.signalContainer || others.length + 1 < FEWEST_CONTROL_PLANES) return;

  const command = commandOf(manifestOf(facts.manifests, "kube-apiserver")?.content ?? "");
  const bound = flagValue(command, "bind-address") ?? "0.0.0.0";
  const names = [flagValue(command, "advertise-address"), member.nodeName, member.facts?.hostname];
  const isOwn = (url: string | undefined): boolean => isAt(url, [...names, "127.0.0.1", "::1", "localhost"]);
  if (isAt(witness?.endpoint, names)) return;
  const [apiServer, etcd, ...ailments] = await Promise.all([
    containerOf(host, "kube-apiserver"),
    containerOf(host, "etcd"),
    ...others.map(({ name }) => awaitedApiServer(run.directHost(name))),
  ]);
  if (!apiServer || !etcd || ailments.every((ailment) => ailment !== undefined)) return;

  await host.signalContainer(apiServer);
  const address = bound === "0.0.0.0" || bound === "::" ? "127.0.0.1" : bound;
  const port = Number(flagValue(command, "secure-port") ?? 6443);
  const hasEnded = async (): Promise<boolean> => (await containerOf(host, "kube-apiserver")) !== apiServer;
  await context.waitUntil(
    async () =>
      (await host.canConnect(address, port)) && !(await hasEnded())
        ? "its API server to send its clients away"
        : undefined,
    { pollMs: POLL_MS, fix: "Look at that API server's log, then run the same command again." },
  );

  // kubeadm cannot work through an admin.conf that names this host alone, but the other clients have moved by now.
  if (facts.adminApiServer === undefined || isOwn(facts.adminApiServer))
    return void (await bringBack(context, apiServer));
  const routes: Route[] = [
    { from: run.directHost(hostName), endpoint: facts.adminApiServer },
    ...(witness ? [{ from: run.directHost(witness.host), endpoint: witness.endpoint }] : []),
  ];
  const unmet = await waitAtMost(
    context,
    async () => (await Promise.all(routes.map((route) => awaitedRoute(route, others.length + 1)))).find(Boolean),
    FAILOVER_MS,
    POLL_MS,
  );
  if (unmet !== undefined) {
    const message = `Waited in vain for ${unmet}. Its own is started again, and hangs while etcd is replaced.`;
    emit({ type: "notice", level: "warning", host: hostName, message });
  }
  if (unmet !== undefined || (await hasEnded())) return void (await bringBack(context, apiServer));
  return { apiServer, etcd, strandsKubelet: isOwn(facts.apiServer) };
}

/** Ends the lingering API server as soon as a new etcd runs, so that the kubelet starts it again. */
export async function returnWithEtcd(
  { host, clock }: Context,
  { apiServer, etcd }: StoodDown,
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
