import { isCordonedByOthers } from "../kube/marks.js";
import { lacksNetworkPlugin, pressuresOn, readyCondition } from "../kube/objects.js";
import { hasNoNetworkPlugin, isDown } from "../survey/health.js";
import type { Member, Survey } from "../survey/types.js";
import { plural } from "../util/text.js";
import { CLUSTER, type Draft, perMember } from "./findings.js";
import { hasExpiredCertificate, isInProgress } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkNodes({ survey, changing, path }: CheckInput): Finding[] {
  const awaitsNetwork = hasNoNetworkPlugin(survey);
  // Renewing certificates is what revives such a node, so only an upgrade is held up by it.
  const isRevivable = (member: Member): boolean => path.length === 0 && hasExpiredCertificate(member);
  const down = survey.members.filter((member) => isDown(member, awaitsNetwork) && !isRevivable(member));
  // The resumed run fixes the worker that it left NotReady, and a rollback may, but only one that it can reach.
  const isFixed = (member: Member): boolean =>
    isInProgress(survey, member) || (survey.goesBack === true && changing.includes(member));
  const workers = down.filter((member) => !member.isControlPlane && !(member.facts && isFixed(member)));
  return [
    ...(awaitsNetwork ? [noNetworkPlugin(survey.cluster.value?.nodes.filter(lacksNetworkPlugin).length ?? 0)] : []),
    ...down.filter(({ isControlPlane }) => isControlPlane).map((it) => unreadyControlPlane(it, survey)),
    ...workers.map(deadWorker),
    ...perMember(changing, (member) => [...foreignCordon(member), ...pressure(member)]),
  ];
}

function whyUnready({ node, facts }: Member): string {
  if (facts?.node.kubelet.active === false) return "its kubelet is not running";
  const ready = node && readyCondition(node);
  return (ready?.message ?? ready?.reason ?? "it has never reported").replace(/\.$/, "");
}

function noNetworkPlugin(nodes: number): Finding {
  return {
    id: "no-network-plugin",
    severity: "blocker",
    subject: CLUSTER,
    message: `The cluster has no network plugin yet, so its ${plural(nodes, "node is", "nodes are")} NotReady and its pods are Pending.`,
    fix: "Install a network plugin, or pass --accept no-network-plugin to go on without one.",
    ifAccepted: "Nodes are not expected to become Ready, and kubeadm's checks for that are turned off.",
    preflightIgnores: ["ControlPlaneNodesReady", "CreateJob"],
  };
}

function unreadyControlPlane(member: Member, { goesBack }: Survey): Finding {
  return {
    id: "control-plane-unready",
    severity: "blocker",
    subject: member.name,
    message: `Control plane ${member.name} is not Ready: ${whyUnready(member)}.`,
    fix: "Repair it (start with `journalctl -u kubelet` there), or remove it from the cluster.",
    ifAccepted: goesBack
      ? "It is the first control plane to get its earlier kubelet. Until then it does not count towards --max-unavailable."
      : "kubeadm's check that every control plane is Ready is turned off. etcd must still be healthy.",
    preflightIgnores: ["ControlPlaneNodesReady"],
    transient: true,
  };
}

function deadWorker(member: Member): Finding {
  return {
    id: "dead-worker",
    severity: "blocker",
    subject: member.name,
    message: `Worker ${member.name} is not Ready: ${whyUnready(member)}.`,
    fix: `Repair it, delete its Node, or pass --accept dead-worker:${member.name} to go on without it.`,
    ifAccepted: "It is left as it is, and out of the run. It does not count towards --max-unavailable.",
  };
}

function foreignCordon({ name, node }: Member): Draft[] {
  if (!isCordonedByOthers(node)) return [];
  const message = `${name} was cordoned by someone else. It is worked on like the others, and stays cordoned.`;
  return [{ id: "node-cordoned", severity: "info", message, fix: "Uncordon it if it should take pods." }];
}

function pressure({ name, node }: Member): Draft[] {
  return pressuresOn(node).map((type) => ({
    id: "node-pressure",
    severity: "blocker",
    message: `${name} reports ${type}, so it would not take its pods back, and its kubelet may evict those it has.`,
    fix: type === "NetworkUnavailable" ? "Fix its network plugin." : "Free that resource on the host.",
    ifAccepted: "It is worked on, and may go on reporting that.",
    transient: true,
  }));
}
