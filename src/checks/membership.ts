import { isSteered, isTakenOut } from "../kube/marks.js";
import { isReady } from "../kube/objects.js";
import type { Node } from "../kube/types.js";
import { hasReachedControlPlane } from "../survey/members.js";
import type { Contact, Member, Survey } from "../survey/types.js";
import { LinkError } from "../util/errors.js";
import { listOf } from "../util/text.js";
import type { Finding } from "./types.js";

/** Whether the inventory's hosts and the cluster's Nodes are the same machines. */

const NODE_SIGNS: [string, (node: Node) => boolean][] = [
  ["k3s", ({ status }) => status.nodeInfo.kubeletVersion.includes("+k3s")],
  ["RKE2", ({ status }) => status.nodeInfo.kubeletVersion.includes("+rke2")],
  ["Talos", ({ status }) => /talos/i.test(status.nodeInfo.osImage ?? "")],
];

const MANAGED_SIGNS: [string, RegExp][] = [
  ["Amazon EKS", /\.eks\.amazonaws\.com|\/etc\/eks\/|eks\.amazonaws\.com\//],
  ["Google GKE", /\/home\/kubernetes\/|cloud\.google\.com\/gke-/],
  ["Azure AKS", /\.azmk8s\.io|kubernetes\.azure\.com\//],
  ["DigitalOcean Kubernetes", /\.k8s\.ondigitalocean\.com|doks\.digitalocean\.com\//],
];

/** Behind a bastion Talos's port cannot be tried, so a silent host's names count too, unless it is a known Node. */
function seemsTalos({ host, failure, answersAsTalos }: Contact, member: Member | undefined): boolean {
  if (answersAsTalos) return true;
  return !member && !!failure && isLinkDown(failure) && [host.name, ...host.groups].some((name) => /talos/i.test(name));
}

function otherDistribution(contact: Contact, member: Member | undefined): string | undefined {
  const { facts } = contact;
  if (!facts) return seemsTalos(contact, member) ? "Talos" : undefined;
  const clues = [facts.node?.apiServer, ...(facts.node?.kubelet.args ?? [])].join(" ");
  return (
    facts.otherDistribution ??
    (facts.os.id === "talos" ? "Talos" : MANAGED_SIGNS.find(([, sign]) => sign.test(clues))?.[0])
  );
}

function notKubeadm(subject: string, distribution: string): Finding {
  return {
    id: "not-kubeadm",
    severity: "blocker",
    subject,
    message: `${subject} belongs to ${distribution}, and kuberoll upgrades only clusters that kubeadm built.`,
    fix: `Use ${distribution}'s own upgrade procedure.`,
  };
}

/** With no control plane to say what a silent host is, it may be one, and cannot be left out. */
function failureFinding({ host, failure }: Contact, member: Member | undefined, survey: Survey): Finding[] {
  // A worker that the cluster has given up on too is the dead-worker check's.
  if (!failure || (member?.node && !member.isControlPlane && !isReady(member.node) && isLinkDown(failure))) return [];
  const fault = failure instanceof LinkError ? failure.fault : undefined;
  const id = { "host-key": "host-key", authentication: "login-refused", sudo: "sudo-refused" }[String(fault)];
  const isDispensable = !member?.isControlPlane && hasReachedControlPlane(survey);
  return [
    {
      id: id ?? "host-unreachable",
      severity: "blocker",
      subject: host.name,
      message: [failure.message, ...failure.details].join(" "),
      fix: failure.fix ?? `Bring the host back${isDispensable ? ", or leave it out with --limit" : ""}.`,
      ifAccepted: isDispensable ? `${host.name} is left out of the run, and stays as it is.` : undefined,
    },
  ];
}

function isLinkDown(failure: Error): boolean {
  return failure instanceof LinkError && failure.isTransient;
}

function strangerFinding({ host, facts }: Contact, survey: Survey, byNodeName: ReadonlyMap<string, Member>): Finding {
  const subject = host.name;
  const { name, clusterId, apiServer } = facts?.node ?? {};
  const twin = name === undefined ? undefined : byNodeName.get(name);
  if (clusterId && clusterId !== survey.clusterId) {
    return {
      id: "other-cluster",
      severity: "blocker",
      subject,
      message: `The inventory holds hosts from two clusters: ${subject} (API ${apiServer}) has another CA than ${survey.members[0]?.name ?? "the others"}.`,
      fix: "Give each cluster an inventory of its own, or choose one with --limit.",
    };
  }
  if (twin) {
    return {
      id: "duplicate-host",
      severity: "blocker",
      subject,
      message: `${subject} and ${twin.name} are both Node ${name}.`,
      fix: "List each machine once, and check their addresses.",
    };
  }
  return {
    id: "host-without-node",
    severity: "blocker",
    subject,
    message: `${subject} has a kubelet that belongs to no Node: ${name ? `the cluster has none named ${name}` : "its kubelet.conf is missing or names no node"}.`,
    fix: "Join it to the cluster, take it out of the inventory, or leave it out with --limit.",
    ifAccepted: `${subject} is passed over.`,
  };
}

function contactFindings(survey: Survey): Finding[] {
  const byName = new Map(survey.members.filter((member) => member.host).map((member) => [member.name, member]));
  const byNodeName = new Map(survey.members.map((member) => [member.nodeName, member]));
  return survey.contacts.flatMap((contact): Finding[] => {
    const subject = contact.host.name;
    const member = byName.get(subject);
    if (survey.outsideLimit?.has(subject) && !member?.isControlPlane) return [];
    const distribution = otherDistribution(contact, member);
    if (distribution) return [notKubeadm(subject, distribution)];
    if (!contact.facts) return failureFinding(contact, member, survey);
    if (member) return [];
    if (contact.facts.node) return [strangerFinding(contact, survey, byNodeName)];
    const message = `${subject} has no kubelet, so it is passed over.`;
    return [
      {
        id: "not-a-node",
        severity: "info",
        subject,
        message,
        fix: "Nothing, if it is a bastion, a load balancer or an etcd host.",
      },
    ];
  });
}

function nodeFindings(survey: Survey): Finding[] {
  const known = new Set([
    ...survey.contacts.filter(({ facts }) => facts).map(({ host }) => host.name),
    ...survey.members.map(({ name }) => name),
  ]);
  const unasked = [...(survey.outsideLimit ?? [])].filter((name) => !known.has(name)).length;
  const hostless = survey.members.filter((member) => !member.host);
  return hostless.flatMap(({ name, node, isControlPlane }): Finding[] => {
    const distribution = node && NODE_SIGNS.find(([, isOne]) => isOne(node))?.[0];
    if (distribution) return [notKubeadm(name, distribution)];
    // Hosts outside --limit were not asked who they are, and may be these.
    if (!isControlPlane && hostless.length <= unasked) return [];
    return [
      {
        id: "node-not-in-inventory",
        severity: "blocker",
        subject: name,
        message: `Node ${name} is in the cluster, but no host that answered is that Node.`,
        fix: `Add its host to the inventory, or delete the Node if the machine is gone.`,
        ifAccepted: isControlPlane ? undefined : `${name} is left at its version, and still counts for version skew.`,
      },
    ];
  });
}

function controlPlaneFindings(survey: Survey): Finding[] {
  const subject = "cluster";
  if (!hasReachedControlPlane(survey)) {
    // The hosts that failed explain it, and have blockers of their own.
    if (survey.contacts.some(({ host, failure }) => failure && !survey.outsideLimit?.has(host.name))) return [];
    const fix =
      "Add the control planes to the inventory, and make sure that they can be reached. A managed cluster (EKS, GKE, AKS) has none, and is upgraded by its provider.";
    return [
      {
        id: "no-control-plane",
        severity: "blocker",
        subject,
        message: "No host that answered is a kubeadm control plane.",
        fix,
      },
    ];
  }
  const { value } = survey.cluster;
  if (value && value.configuredVersion === undefined) {
    const message =
      "kube-system has no ConfigMap kubeadm-config that names a version, so kubeadm cannot upgrade this cluster.";
    return [
      {
        id: "not-kubeadm",
        severity: "blocker",
        subject,
        message,
        fix: "If kubeadm built it, restore that with `kubeadm init phase upload-config`.",
      },
    ];
  }
  const marked = survey.members.filter(({ node }) => node && (isTakenOut(node) || isSteered(node)));
  if (marked.length === 0 || survey.unfinished || survey.lock) return [];
  const message = `An earlier run left its cordon or taint on ${listOf(marked.map(({ name }) => name))}.`;
  return [
    {
      id: "leftover-marks",
      severity: "warning",
      subject,
      message,
      fix: "The next run takes them off a node that is healthy, and so does `kuberoll abort`.",
    },
  ];
}

export function checkMembership(survey: Survey): Finding[] {
  const findings = [...contactFindings(survey), ...nodeFindings(survey)];
  const isOtherDistribution = findings.some(({ id }) => id === "not-kubeadm");
  return isOtherDistribution ? findings : [...findings, ...controlPlaneFindings(survey)];
}
