import type { ClusterStatus, NodeStatus, StaticPodStatus } from "../../survey/status.js";
import { plural } from "../../util/text.js";
import { foldAlike, foldedName, groupsOf } from "./fold.js";
import { bold, cyan, dim, green, MARKS, red, type Span, toned } from "./line.js";
import { Page } from "./page.js";
import { runLines } from "./run-status.js";
import type { Style } from "./style.js";
import { ROLE_NAMES, versionLabel } from "./words.js";

const MOST_GROUPS = 10;

export function formatStatus(status: ClusterStatus, style: Style, { verbose }: { verbose?: boolean } = {}): string {
  const page = new Page(style, verbose);
  addHealth(page, status);
  addNodes(page, status.nodes);
  addStaticPods(page, status.nodes);
  addOtherHosts(page, status);
  page.gap();
  const run = runLines(status, style.width);
  for (const line of run) page.line(...line);
  // The lock and the journal are on the control planes.
  const isKnown = status.nodes.some((node) => node.role === "control-plane" && node.access === "reached");
  if (run.length === 0) page.line(dim(isKnown ? "No run is under way." : "Whether a run is under way is unknown."));
  if (status.run && !status.lock) {
    page.line("  To go on:   ", cyan(status.run.command));
    page.line("  To give up: ", cyan("kuberoll abort"), dim(", with the same inventory"));
  }
  return page.toString();
}

function addHealth(page: Page, { api, etcd, nodes }: ClusterStatus): void {
  if (api.reachable) {
    const ready = nodes.filter((node) => node.ready).length;
    const versions = groupsOf(nodes, (node) => node.kubelet).map(
      (group, _, all) => `${all.length > 1 ? group.length : "all"} at ${versionLabel(group[0].kubelet)}`,
    );
    page.wrapped(
      [ready === nodes.length ? MARKS.done : MARKS.warning],
      bold(`${ready} of ${plural(nodes.length, "node")} Ready`),
      dim(` · ${versions.join(", ")}`),
    );
  } else {
    page.wrapped([MARKS.failed], toned("The API is not answering.", "alarm"), " This is what the hosts show.");
    page.prose(["  "], api.error ?? "", "dim");
  }
  const { members, alarms = [], error } = etcd;
  if (!members) {
    page.prose([MARKS.warning], `etcd could not be read: ${error}`);
    return;
  }
  const ailing = members.filter((member) => !member.healthy);
  const mark = ailing.length + alarms.length === 0 ? MARKS.done : MARKS.failed;
  page.wrapped([mark], `etcd: ${members.length - ailing.length} of ${plural(members.length, "member")} healthy`);
  for (const { name, problem } of ailing) page.prose(["  "], `${name}: ${problem ?? "unhealthy"}`, "red");
  for (const alarm of alarms) page.prose(["  "], `alarm: ${alarm}`, "red");
}

function addNodes(page: Page, nodes: readonly NodeStatus[]): void {
  if (nodes.length === 0) return;
  const cellsOf = (node: NodeStatus): Span[] => [
    dim(ROLE_NAMES[node.role]),
    versionLabel(node.kubelet),
    node.role === "control-plane" ? versionLabel(node.components["kube-apiserver"]) : "",
    stateOf(node),
  ];
  const rows = foldAlike(nodes, (node) => (page.verbose ? node.host : cellsOf(node))).map((group) => {
    const [{ host, node }] = group;
    return [group.length === 1 && node !== host ? `${host} (${node})` : foldedName(group), ...cellsOf(group[0])];
  });
  page.gap();
  page.table(2, [["NODE", "ROLE", "KUBELET", "API SERVER", "STATE"].map(dim), ...rows]);
  const unhealthy = nodes.filter(({ ready, awaiting }) => ready && awaiting);
  for (const { host, awaiting } of unhealthy.slice(0, page.most(5)))
    page.prose(["  "], `${host} is waiting for ${awaiting}.`, "yellow");
}

function stateOf({ ready, kubeletActive, cordonedBy, access, awaiting }: NodeStatus): Span {
  const isDown = ready === false || kubeletActive === false || access === "unreachable";
  const words = [
    ready !== undefined && (ready ? "Ready" : "NotReady"),
    kubeletActive === false && "kubelet stopped",
    kubeletActive && ready === undefined && "kubelet running",
    cordonedBy && (cordonedBy === "kuberoll" ? "cordoned by kuberoll" : "cordoned by others"),
    ready && awaiting && "unhealthy",
    access === "unreachable" && "unreachable",
    access === "not-in-inventory" && "not in the inventory",
  ].filter(Boolean);
  return toned(words.join(", ") || "unknown", isDown ? "red" : ready && words.length === 1 ? "green" : "yellow");
}

function addStaticPods(page: Page, nodes: readonly NodeStatus[]): void {
  const pods = nodes.flatMap(({ host, staticPods }) => staticPods.map((pod) => ({ host, pod })));
  if (pods.length === 0) return;
  const groups = groupsOf(pods, ({ pod }) => JSON.stringify(pod)).sort(([a], [b]) =>
    a.pod.name.localeCompare(b.pod.name),
  );
  const rows = groups.map((group): Span[] => [
    group[0].pod.name,
    group[0].pod.tag ?? "",
    podState(group[0].pod),
    dim(group.length > page.most(5) ? foldedName(group) : group.map(({ host }) => host).join(", ")),
  ]);
  page.heading("Static pods");
  page.table(2, rows);
}

function podState({ ready, missing }: StaticPodStatus): Span {
  if (missing) return red("no manifest");
  if (ready === undefined) return dim("on disk");
  return ready ? green("ready") : red("not ready");
}

function addOtherHosts(page: Page, { unreachable, notNodes }: ClusterStatus): void {
  if (unreachable.length > 0) page.heading("Unreachable", String(unreachable.length));
  const shown = unreachable.slice(0, page.most(MOST_GROUPS));
  for (const group of groupsOf(shown, ({ fix }) => fix)) {
    for (const { host, message } of group)
      page.prose(["  ", MARKS.failed], message.includes(host) ? message : `${host}: ${message}`);
    if (group[0].fix) page.prose(["    "], group[0].fix, "dim");
  }
  if (shown.length < unreachable.length) page.more(2, page.hosts(unreachable.slice(shown.length)));
  if (notNodes.length > 0) page.heading("Not nodes");
  for (const group of groupsOf(notNodes, ({ reason }) => reason)) {
    page.wrapped(["  "], page.hosts(group), dim(`  ${group[0].reason}`));
  }
}
