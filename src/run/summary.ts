import type { LiveCluster } from "../kube/live-cluster.js";
import { isOurCordon } from "../kube/marks.js";
import { isReady, kubeletVersionOf } from "../kube/objects.js";
import { mirrorKey } from "../steps/gates/control-plane.js";
import { StepError } from "../steps/step-error.js";
import { componentImage } from "../survey/components.js";
import type { Member } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { KuberollError, messageOf } from "../util/errors.js";
import { listOf } from "../util/text.js";
import { imageVersion, minorOf, newest, oldest } from "../util/version.js";
import type { Failure, NodeOutcome } from "./events.js";
import { HostError } from "./host-error.js";
import { scrubLogLine } from "./scrub.js";

/** Without a live cluster, it is as the survey found it. */
export function nodeOutcomes(members: readonly Member[], cluster?: LiveCluster): NodeOutcome[] {
  const isCurrent = cluster?.problem === undefined;
  return members.map((member) => {
    const node = cluster ? cluster.node(member.nodeName) : member.node;
    const apiServer = imageVersion(componentImage(cluster?.pod(mirrorKey("kube-apiserver", member)), "kube-apiserver"));
    return {
      host: member.name,
      role: member.isControlPlane ? "control-plane" : "worker",
      before: member.kubeletVersion,
      after: (node && kubeletVersionOf(node)) ?? member.kubeletVersion,
      apiServer: member.isControlPlane ? (apiServer ?? member.components["kube-apiserver"]) : undefined,
      ready: isCurrent && node ? isReady(node) : undefined,
      cordoned: isCurrent && node ? node.spec.unschedulable === true : undefined,
    };
  });
}

/** Why the versions break Kubernetes' skew policy, if they do. */
export function skewProblem(nodes: readonly NodeOutcome[]): string | undefined {
  const servers = nodes.map(({ apiServer }) => apiServer);
  const [first, last] = [oldest(servers), newest(servers)];
  if (!first || !last) return undefined;
  if (minorOf(last) - minorOf(first) > 1)
    return `the API servers are more than one minor apart (v${first} and v${last})`;
  for (const { host, after } of nodes) {
    if (!after) continue;
    if (minorOf(after) > minorOf(first))
      return `the kubelet on ${host} (v${after}) is newer than an API server (v${first})`;
    const mostBehind = minorOf(after) < 25 ? 2 : 3;
    if (minorOf(last) - minorOf(after) > mostBehind)
      return `the kubelet on ${host} (v${after}) is over ${mostBehind} minors behind an API server (v${last})`;
  }
  return undefined;
}

/** Such as "Kubelets: cp1 and w1 at v1.33.4, w2 at v1.32.3. API servers: … That is a supported mix." */
export function describeMix(nodes: readonly NodeOutcome[]): string {
  const placed = (versionOf: (node: NodeOutcome) => string | undefined): string =>
    [...groupBy(nodes.filter(versionOf), versionOf)]
      .map(
        ([version, group]) =>
          `${listOf(
            group.map(({ host }) => host),
            3,
          )} at v${version}`,
      )
      .join("; ");
  const versions = new Set(nodes.flatMap(({ after, apiServer }) => [after, apiServer].filter(Boolean)));
  if (versions.size === 1) return `Every node is at v${[...versions][0]}.`;
  const problem = skewProblem(nodes);
  const verdict = problem ? `That mix is not supported: ${problem}.` : "That is a supported mix.";
  return `API servers: ${placed(({ apiServer }) => apiServer)}. Kubelets: ${placed(({ after }) => after)}. ${verdict}`;
}

export function describeCordons(members: readonly Member[], cluster: LiveCluster): string[] {
  const names = members.filter(({ nodeName }) => {
    const node = cluster.node(nodeName);
    return node && isOurCordon(node);
  });
  if (names.length === 0) return [];
  return [
    `${listOf(names.map(({ name }) => name))} ${names.length === 1 ? "is" : "are"} still cordoned. The same command or \`kuberoll abort\` uncordons a node once it is healthy.`,
  ];
}

export function describeUnproven(unproven: ReadonlyMap<string, string>): string[] {
  return [...groupBy([...unproven], ([, reason]) => reason)].map(
    ([reason, hosts]) => `There is no proof that ${listOf(hosts.map(([host]) => host))} can start a pod: ${reason}.`,
  );
}

export function failureOf(error: unknown): Failure {
  const { host, step, cause } = error instanceof HostError ? error : { host: undefined, step: undefined, cause: error };
  const known = cause instanceof KuberollError ? cause : undefined;
  const message = messageOf(cause);
  return {
    host,
    step,
    message: host && !message.startsWith(host) ? `${host}: ${message}` : message,
    details: [...(known?.details ?? [])],
    logs: (cause instanceof StepError ? cause.logs : []).map(({ title, lines }) => ({
      title,
      lines: lines.map(scrubLogLine),
    })),
    fix: known?.fix,
  };
}
