import { expect, it } from "vitest";
import { UNREADABLE } from "../../src/host/facts.js";
import { LinkError, PortClosedError } from "../../src/util/errors.js";
import { NEW, OLD, scenario } from "../support/scenario.js";

function withNodeFacts(changes: Record<string, object>) {
  return {
    alter: (host) => ({
      async facts() {
        const facts = await host.facts();
        return facts.node ? { ...facts, node: { ...facts.node, ...changes[host.name] } } : facts;
      },
    }),
  };
}

it("names the trouble with every host at once, and changes nothing", async () => {
  const s = scenario({
    hosts: "cp1 w1 w2 w3 w4 w5 w6 w7 lb",
    listed: "cp1 w1 w2 w3 w4 w5 w6 lb",
    of: {
      w1: { refuses: "unreachable" },
      w2: { refuses: "sudo" },
      w3: { refuses: "host-key" },
      w4: { refuses: "authentication" },
      lb: { role: "none" },
    },
  });
  for (const name of ["w5", "w6"]) s.world.request({ method: "DELETE", path: `/api/v1/nodes/${name}` });
  const options = withNodeFacts({ w6: { clusterId: "another" } });
  const command = (await s.upgrade("", options)).exits(3);
  expect(command.findings()).toEqual([
    "host-unreachable w1",
    "sudo-refused w2",
    "host-key w3",
    "login-refused w4",
    "host-without-node w5",
    "other-cluster w6",
    "node-not-in-inventory w7",
  ]);
  expect(command.findings("info")).toContain("not-a-node lb");
  (await s.plan("", options)).exits(3);
  (await s.run("status", options)).exits(3);
  expect(s.writes()).toEqual([]);
});

it.each(["cp1", "w1"])(
  "blocks an upgrade while the kubelet of %s has lost its certificate, and renews it",
  async (lost) => {
    const s = scenario();
    let isMended = false;
    const alter = (host) =>
      host.name === lost && {
        async installKubeletCertificate(certificate) {
          await host.installKubeletCertificate(certificate);
          isMended = true;
        },
        async facts() {
          const facts = await host.facts();
          if (!isMended) facts.node.certificates.find(({ name }) => name === "kubelet-client").expires = UNREADABLE;
          return facts;
        },
      };
    const refused = (await s.upgrade("", { alter })).exits(3);
    expect(refused.findings()).toEqual([`certificate-expired ${lost}`]);
    expect(refused.text).toContain("is missing or cannot be read");
    expect(refused.text).not.toContain("1970");
    (await s.run("run renew-certs --yes", { alter })).exits(0);
    expect(s.writes().filter((write) => write.endsWith("installKubeletCertificate"))).toHaveLength(1);
    (await s.plan("", { alter })).exits(0);
  },
);

it("is blocked when no host answers, and says why for each", async () => {
  const s = scenario({ hosts: "cp1 w1", of: { cp1: { refuses: "unreachable" }, w1: { refuses: "unreachable" } } });
  expect((await s.upgrade()).exits(3).findings()).toEqual(["host-unreachable cp1", "host-unreachable w1"]);
  (await s.run("abort --yes")).exits(3);
});

it("does not let an unreachable control plane be accepted", async () => {
  const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2", of: { cp3: { refuses: "unreachable" } } });
  expect((await s.upgrade("--accept host-unreachable")).exits(3).findings()).toEqual(["host-unreachable cp3"]);
});

it.each(["k3s", "RKE2"])("refuses %s by name", async (otherDistribution) => {
  const other = { role: "none", otherDistribution };
  const s = scenario({ hosts: "cp1 a b", listed: "a b", of: { a: other, b: other } });
  const command = (await s.upgrade()).exits(3);
  expect(command.text).toContain(`belongs to ${otherDistribution}`);
  expect(command.findings()).toEqual(["not-kubeadm a", "not-kubeadm b"]);
  expect(s.writes()).toEqual([]);
});

it("refuses a managed cluster by name", async () => {
  const s = scenario({ listed: "w1" });
  const options = withNodeFacts({ w1: { apiServer: "https://abc.gr7.eu-west-1.eks.amazonaws.com" } });
  expect((await s.upgrade("", options)).exits(3).text).toContain("belongs to Amazon EKS");
});

it.each([
  [200, "not-kubeadm a"],
  [0, "host-unreachable a"],
])("tells Talos by its API's port where SSH's is closed (%i)", async (status, finding) => {
  const s = scenario({ hosts: "cp1 a", listed: "a" });
  s.world.scriptHttp("127.0.0.1:50000", status);
  const refused = new PortClosedError("127.0.0.1", new LinkError("unreachable", "a: connection refused"));
  const command = (await s.upgrade("", { alter: () => ({ facts: () => Promise.reject(refused) }) })).exits(3);
  expect([command.findings()[0], command.text.includes("belongs to Talos")]).toEqual([finding, status === 200]);
});

it("does not take a host that refuses sudo for Talos, whatever its name", async () => {
  const s = scenario({ hosts: "cp1 was-talos", of: { "was-talos": { refuses: "sudo" } } });
  expect((await s.plan()).findings()).toEqual(["sudo-refused was-talos"]);
});

it("takes roles and Node names from the cluster, not from the inventory", async () => {
  const s = scenario({
    hosts: "b a c lb",
    of: { a: { role: "control-plane", nodeName: "ip-1" }, b: { nodeName: "ip-2" }, lb: { role: "none" } },
    groups: { kube_control_plane: { hosts: "b", vars: {} } },
  });
  (await s.upgrade()).exits(0);
  s.expectUpgraded();
  expect(s.writes().filter((write) => write.startsWith("lb "))).toEqual([]);
});

it("goes round a dead worker once that is accepted, and lists it", async () => {
  const s = scenario({ hosts: "cp1 w1 w2 w3", of: { w2: { dead: true } } });
  expect((await s.upgrade()).exits(3).findings()).toEqual(["dead-worker w2"]);
  const { summary } = (await s.upgrade("--accept dead-worker")).exits(0);
  expect(summary.leftBehind).toMatchObject([{ host: "w2", version: OLD }]);
  expect(s.kubelets()).toMatchObject({ cp1: NEW, w1: NEW, w3: NEW });
  expect((await s.upgrade()).exits(3).findings()).toEqual(["dead-worker w2"]);
  (await s.upgrade("--accept dead-worker")).exits(0);
  (await s.upgrade("--limit !w2")).exits(0);
  expect((await s.plan("--accept dead-worker --to 1.35")).findings("warning")).toContain("dead-worker-skew w2");
});

it("says just that there is no network plugin, and upgrades once that is accepted", async () => {
  const s = scenario({ noNetworkPlugin: true });
  expect((await s.upgrade()).exits(3).findings()).toEqual(["no-network-plugin cluster"]);
  (await s.upgrade("--accept no-network-plugin")).exits(0);
  s.expectUpgraded();
  (await s.upgrade()).exits(0);
});
