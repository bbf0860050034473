import { describe, expect, it } from "vitest";
import { NEW, OLD, scenario } from "../support/scenario.js";

const hostsOf = (plan, step: string) => plan.steps.filter((it) => it.step === step).map(({ host }) => host);

describe("the version path", () => {
  it("is one stop for a patch release", async () => {
    const s = scenario({ version: "1.32.2" });
    expect((await s.upgrade(`--to ${OLD}`)).exits(0).events[0].plan.path).toEqual([OLD]);
    s.expectUpgraded(OLD);
  });

  it("does only what is left of a half upgraded cluster", async () => {
    const s = scenario({
      hosts: "cp1 cp2 cp3 w1 w2",
      of: { cp1: { controlPlaneVersion: NEW }, cp2: { controlPlaneVersion: NEW } },
    });
    const { plan } = (await s.upgrade("--to 1.33")).exits(0).events[0];
    expect(hostsOf(plan, "kubeadm_upgrade").filter((host) => host !== "cp1")).toEqual(["cp3", "w1", "w2"]);
    s.expectUpgraded();
  });
});

describe("Kubespray's kube_version", () => {
  it("is the target unless --to gives another", async () => {
    const s = scenario({ vars: { kube_version: `v${NEW}` } });
    expect((await s.run("plan --json")).exits(0).json.path).toEqual([NEW]);
    expect((await s.plan("--to 1.34.3")).json.path.at(-1)).toBe("1.34.3");
    (await s.run("run reboot --dry-run")).exits(0);
    (await s.run("rehearse")).exits(0);
    const saved = s.write("plan.json", "");
    (await s.run(`plan --out ${saved}`)).exits(0);
    (await s.run(`upgrade --yes --plan ${saved}`)).exits(0);
    s.expectUpgraded();
  });

  it.each([
    ["1.34.3", /differ in kube_version.*hosts.yml:\d+: 1.34.3/],
    ["newest", /hosts.yml:\d+: kube_version "newest" is not/],
  ])("is refused where one group has %s", async (version, message) => {
    const s = scenario({
      vars: { kube_version: NEW },
      groups: { odd: { hosts: "w2", vars: { kube_version: version } } },
    });
    expect((await s.run("plan")).exits(2).text).toMatch(message);
  });
});

describe("--limit", () => {
  it("spreads an upgrade over windows, in which --to 1.33 means the control plane's patch", async () => {
    const s = scenario({ releases: ["1.33.90"], of: { w2: { refuses: "unreachable" } } });
    const first = (await s.run(`upgrade --yes --to ${NEW} --limit cp1`)).exits(0);
    expect(first.text).toMatch(/Done.*left behind.*w1.*w2/i);
    expect(s.calls.filter(({ host }) => /^w/.test(host))).toEqual([]);

    expect((await s.upgrade("--to 1.33 --limit w1")).exits(0).summary.leftBehind).toMatchObject([{ host: "w2" }]);
    expect(s.kubelets()).toEqual({ cp1: NEW, w1: NEW, w2: OLD });
    expect(
      s.calls.filter(({ host, request, writes }) => host === "w2" || (writes && request?.path.includes("nodes/w2"))),
    ).toEqual([]);

    s.world.refuse("w2", undefined);
    (await s.upgrade("--to 1.33")).exits(0);
    s.expectUpgraded();
  });

  it("is blocked when it leaves out control planes that must go first", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    for (const limit of ["w1", "cp1"])
      expect((await s.upgrade(`--limit ${limit}`)).exits(3).findings()).toEqual([
        expect.stringMatching(/^control-plane-first/),
      ]);
    expect(s.writes()).toEqual([]);
  });

  it("counts the workers outside it for version skew", async () => {
    const s = scenario({ of: { w2: { version: "1.29.4" } } });
    expect((await s.upgrade("--limit cp1")).exits(3).findings()).toEqual(["version-skew w2"]);
  });
});

describe("the plan", () => {
  it("warns that the only node is not drained, and that the API will be away", async () => {
    const s = scenario({ hosts: "cp1" });
    const command = (await s.upgrade()).exits(0);
    expect(command.findings("warning")).toContain("single-node cp1");
    expect(command.events[0].plan.unavailable.join(" ")).toMatch(/API/);
    expect([s.mostCordoned(), command.summary.podsMoved]).toEqual([0, 0]);
    s.expectUpgraded();
  });

  it.each([{ hosts: "cp1" }, { vars: { kuberoll_drain: false } }])(
    "says nothing of drains for a playbook with none: %j",
    async (spec) => {
      const s = scenario(spec);
      const book = s.write("look.yml", [{ hosts: "all", tasks: [{ shell: "uptime" }] }]);
      expect((await s.run(`run ${book} --dry-run --json`)).exits(0).findings("warning")).toEqual([]);
      expect((await s.run("run reboot --dry-run --json")).findings("warning").join()).toMatch(
        /single-node|drain-disabled/,
      );
    },
  );
});
