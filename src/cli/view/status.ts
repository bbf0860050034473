import { NOTICE_MS } from "../../checks/certificates.js";
import { describeSupport } from "../../kube/releases/lookup.js";
import type { ClusterStatus, NodeStatus, StaticPodStatus } from "../../survey/status.js";
import { DAY } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import { seriesOf } from "../../util/version.js";
import { foldAlike, foldedName, groupsOf } from "./fold.js";
import { bold, cyan, dim, green, MARKS, red, type Span, toned } from "./line.js";
import { Page } from "./page.js";
import { runLines } from "./run-status.js";
import type { Style } from "./style.js";
import { supportMark } from "./versions.js";
import { ROLE_NAMES, versionLabel } from "./words.js";

const MOST_GROUPS = 10;

export function formatStatus(status: ClusterStatus, style: Style, { verbose }: { verbose?: boolean } = {}): string {
  const page = new Page(style, verbose);
  addHealth(page, status);
  addSupport(page, status);
  addCertificates(page, status);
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
    if (status.run.playbook === "upgrade")
      page.line("  To go back: ", cyan("kuberoll rollback"), dim(", with the same inventory"));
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

function addSupport(page: Page, { versions, takenAt }: ClusterStatus): void {
  for (const [first] of groupsOf(versions, ({ version }) => seriesOf(version))) {
    const hint = first.supported ? "" : " · see `kuberoll versions`";
    page.wrapped([supportMark(first, takenAt)], `${seriesOf(first.version)} is ${describeSupport(first)}`, dim(hint));
  }
}

function addCertificates(page: Page, { certificates, takenAt }: ClusterStatus): void {
  const left = ({ expires }: { expires: string | null }): number =>
    expires ? Date.parse(expires) - Date.parse(takenAt) : 0;
  // A kubelet renews its own, so that one is news only once it is late.
  const first = certificates.find((it) => it.name !== "kubelet-client" || left(it) < NOTICE_MS);
  if (!first) return;
  const [day, days] = [first.expires?.slice(0, 10), Math.floor(left(first) / DAY)];
  const which = dim(` · ${first.name} on ${first.host}`);
  if (!day) page.wrapped([MARKS.failed], "A certificate is missing or cannot be read", which);
  else if (left(first) <= 0) page.wrapped([MARKS.failed], `Certificates have expired, the first on ${day}`, which);
  else
    page.wrapped(
      [left(first) < NOTICE_MS ? MARKS.warning : MARKS.done],
      `Certificates expire from ${day}, in ${plural(days, "day")}`,
      which,
    );
  if (left(first) < NOTICE_MS && !first.authority) page.line("  To renew: ", cyan("kuberoll run renew-certs"));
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
