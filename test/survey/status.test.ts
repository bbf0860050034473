import { expect, test } from "vitest";
import type { InventoryHost } from "../../src/ansible/inventory/types.js";
import { formatStatus } from "../../src/cli/view/status.js";
import { builtInReleases } from "../../src/kube/releases/load.js";
import type { ClusterSnapshot } from "../../src/kube/snapshot.js";
import { statusOf } from "../../src/survey/status.js";
import type { Member, Survey } from "../../src/survey/types.js";
import { LinkError } from "../../src/util/errors.js";
import { LOCK, node, pod, UNFINISHED } from "../cli/view/support/cluster.js";
import { STYLE, widest } from "../cli/view/support/terminal.js";

const host = (name: string) => ({ name }) as InventoryHost;

function member(name: string, fields: Partial<Member> = {}, staticPods: string[] = []): Member {
  const manifests = staticPods.map((each) => ({
    path: `/etc/kubernetes/manifests/${each}.yaml`,
    content: `{metadata: {name: ${each}}, spec: {containers: [{image: "r/${each}:v1.33.4", args: [s3cret]}]}}`,
  }));
  return {
    name,
    nodeName: name,
    isControlPlane: name.startsWith("cp"),
    selected: true,
    host: host(name),
    facts: { node: { manifests, certificates: [], kubelet: { active: true } } } as Member["facts"],
    node: node(name),
    kubeletVersion: "1.32.3",
    components: name.startsWith("cp") ? { "kube-apiserver": "1.33.4" } : {},
    ...fields,
  };
}

function survey(members: Member[], fields: Partial<Survey> = {}): Survey {
  return {
    takenAt: 0,
    releases: builtInReleases(),
    contacts: members.map(({ name, facts }) => ({ host: host(name), facts })),
    members,
    cluster: { value: { nodes: [], pods: [] } as unknown as ClusterSnapshot },
    etcd: { value: { members: [{ name: "cp1", healthy: true, learner: false }], alarms: [] } },
    ...fields,
  };
}

test("tells our cordon from anyone else's", () => {
  const members = ["kuberoll", "other", ""].map((cordonedBy, at) =>
    member(`w${at}`, { node: node(`w${at}`, { cordonedBy }) }),
  );
  expect(statusOf(survey(members)).nodes.map((each) => each.cordonedBy)).toEqual(["kuberoll", "other", undefined]);
});

test("joins manifests with their mirror pods, and notices one that is gone", () => {
  const mirror = pod("kube-apiserver-cp1", "cp1", false);
  mirror.metadata.annotations = { "kubernetes.io/config.mirror": "1" };
  const cluster = { value: { nodes: [], pods: [mirror] } as ClusterSnapshot };
  const [status] = statusOf(survey([member("cp1", {}, ["kube-apiserver", "kube-scheduler"])], { cluster })).nodes;
  expect(status?.staticPods).toEqual([
    { name: "kube-apiserver", tag: "v1.33.4", ready: false },
    { name: "kube-controller-manager", missing: true },
    { name: "kube-scheduler", tag: "v1.33.4" },
  ]);
});

test("with the API down it shows what the hosts do, and how to go on", () => {
  const members = [member("cp1", { node: undefined }, ["kube-apiserver"])];
  const status = statusOf(
    survey(members, { cluster: { error: "refused" }, etcd: { error: "down" }, unfinished: UNFINISHED }),
  );
  expect(status).toMatchObject({
    format: 1,
    api: { reachable: false },
    nodes: [{ ready: undefined, kubelet: "1.32.3" }],
  });
  const text = formatStatus(status, STYLE);
  expect(text).toContain("The API is not answering");
  expect(text).toMatch(/cp1 +control plane +v1.32.3 +v1.33.4 +kubelet running/);
  expect(text).toMatch(/is unfinished[\s\S]+Stopped at drain on w2\n +To go on: +kuberoll upgrade -i hosts.ini/);
  expect(widest(text)).toBeLessThanOrEqual(80);
});

test("a run under way shows its holder and progress, and no secret", () => {
  const status = statusOf(survey([member("cp1", {}, ["etcd"])], { lock: LOCK, unfinished: UNFINISHED }));
  expect(formatStatus(status, STYLE)).toMatch(/Upgrade to v1.33.4 is under way\n +ana@ops[\s\S]+25% · about 10m left/);
  expect(JSON.stringify(status)).not.toMatch(/s3cret|lock-token/);
});

test("lists unreachable hosts and those that are not nodes, and does not claim that no run is under way", () => {
  const contacts = [
    { host: host("cp1"), failure: new LinkError("unreachable", "cp1: no route", { fix: "Check the VPN." }) },
    { host: host("lb"), facts: {} as Member["facts"] },
  ];
  const text = formatStatus(statusOf(survey([member("cp1", { facts: undefined })], { contacts })), STYLE);
  expect(text).toMatch(
    /Ready, unreachable[\s\S]+cp1: no route\n +Check the VPN[\s\S]+lb {2}no kubelet[\s\S]+is unknown/,
  );
});

test("5,000 nodes fold, and the one that is down stands out", () => {
  const members = Array.from({ length: 5000 }, (_, at) => member(`w${at}`, { node: node("w", { ready: at !== 77 }) }));
  const text = formatStatus(statusOf(survey(members)), STYLE);
  expect(text).toContain("4999 of 5000 nodes Ready");
  expect(text).toMatch(/w77 .* NotReady/);
  expect(text.split("\n").length).toBeLessThan(15);
});
