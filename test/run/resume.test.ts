import { describe, expect, it } from "vitest";
import { BOOT_MS } from "../../src/drivers/fake/machine/power.js";
import { kubeadmJob, stage } from "../drivers/fake/support.js";
import { atStep, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const THREE = "cp1 cp2 cp3 w1 w2";
const kill = (command) => command.kill();
const isMissing = (name: string) => (host) => host.isKubeadmRunning && !(name in host.manifests);

/** The moments at which a control plane loses power during kubeadm. */
const MOMENTS = {
  "etcd's manifest is missing": isMissing("etcd"),
  "the API server's manifest is missing": isMissing("kube-apiserver"),
  "the scheduler's manifest is missing": isMissing("kube-scheduler"),
  "the manifests are mixed": ({ manifests }) => manifests["kube-apiserver"] === NEW,
  "the manifests are new": ({ manifests }) => manifests["kube-scheduler"] === NEW,
  "kubeadm-config is new": (_host, truth) => truth.configuredVersion === NEW,
};

async function crashOwnRun(s, name: string, moment) {
  s.when(
    () => moment(s.truth.host(name), s.truth),
    () => {
      s.world.sessions[0].kill();
      s.world.crash(name);
    },
  );
  (await s.upgrade()).exits(KILLED);
  await s.world.advance(BOOT_MS);
}

async function crashByHand(s, name: string, moment) {
  const session = s.world.open();
  for (const each of new Set(["cp1", name])) {
    const host = session.host({ name: each });
    await stage(host);
    if (each === name)
      s.when(
        () => moment(s.truth.host(name), s.truth),
        () => s.world.crash(name),
      );
    await host.startJob("by-hand", kubeadmJob(each === "cp1" ? "apply" : "node"));
    await s.world.advance(200_000);
  }
  await session.close();
  // kuberoll does not know that this backup is fresh, so it leaves the choice to the operator.
  const plan = await s.plan();
  const missing = plan.json.findings.find(({ id }) => id === "manifest-missing");
  if (!missing) return;
  (await s.upgrade()).exits(3);
  const [backup, file] = missing.fix.match(/\/etc\/kubernetes\/tmp\/\S+\/(\S+\.yaml)/);
  s.world.writeFile(name, `/etc/kubernetes/manifests/${file}`, s.truth.file(name, backup));
  await s.world.advance(90_000);
}

describe.each([
  ["with a journal", crashOwnRun],
  ["that someone else ran, once its manifests are back,", crashByHand],
])("an interrupted kubeadm %s is finished by one command", (_how, crash) => {
  it.each(Object.keys(MOMENTS))("on the only control plane, where %s", async (moment) => {
    const s = scenario({ hosts: "cp1" });
    await crash(s, "cp1", MOMENTS[moment]);
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it.each([
    ["cp1", "the manifests are mixed"],
    ["cp2", "the API server's manifest is missing"],
    ["cp2", "the manifests are new"],
  ])("on %s of two, where %s", async (name, moment) => {
    const s = scenario({ hosts: "cp1 cp2", workloads: [] });
    await crash(s, name, MOMENTS[moment]);
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });
});

describe("after kill -9", () => {
  it("picks up the kubeadm that is still running, within a minute, and says where the run stopped", async () => {
    const s = scenario();
    s.when(
      () => s.truth.host("cp1").isKubeadmRunning,
      () => s.world.sessions[0].kill(),
    );
    (await s.upgrade()).exits(KILLED);
    const killedAt = s.world.now;
    let takenAt: number;
    s.when(
      () => s.truth.host("cp1").lock?.record.epoch === 2,
      () => (takenAt = s.world.now),
    );
    expect((await s.run(`upgrade --yes --to ${NEW}`)).exits(0).text).toMatch(
      /stopped .{0,30}(kubeadm.{0,30}cp1|cp1.{0,30}kubeadm)/,
    );
    expect(takenAt - killedAt).toBeLessThan(60_000);
    expect(
      s.calls
        .filter(({ host, args }) => host === "cp1" && args[1]?.kind === "kubeadm-upgrade")
        .map(({ args }) => args[0]),
    ).toSatisfy((ids) => new Set(ids).size === 1);
    s.expectUpgraded();
  });

  it("releases its own cordon, and keeps someone else's on a node that it drains and upgrades", async () => {
    const s = scenario({
      hosts: "cp1 w1 w2 w3",
      of: { w2: { cordoned: true } },
      workloads: [{ name: "shop/web", replicas: 3, nodes: ["w1", "w2", "w3"] }],
    });
    await s.upgrade("", atStep("w1", "drain", kill));
    expect((await s.run("status --json")).json.nodes.map(({ cordonedBy }) => cordonedBy)).toEqual([
      undefined,
      "kuberoll",
      "other",
      undefined,
    ]);
    (await s.upgrade()).exits(0);
    s.expectUpgraded(NEW, { stillCordoned: ["w2"] });
    expect(s.truth.podsOn("w2").filter(({ metadata }) => metadata.namespace === "shop")).toEqual([]);
  });

  it("finishes a package install that a crash cut short, holds included", async () => {
    const s = scenario();
    s.when(
      () => s.truth.host("w1").held.length < 3,
      () => {
        s.world.sessions[0].kill();
        s.world.crash("w1");
      },
    );
    (await s.upgrade()).exits(KILLED);
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
    expect(s.truth.host("w1").held).toHaveLength(3);
  });

  it("does not take its own cordon for a lack of room", async () => {
    const s = scenario();
    await s.upgrade("", atStep("w1", "settle", kill));
    expect((await s.plan()).findings("warning")).toEqual(["run-in-progress cluster"]);
  });

  it("refuses a different run until the first is finished or given up", async () => {
    const s = scenario();
    await s.upgrade("", atStep("w1", "drain", kill));
    for (const command of [
      await s.upgrade("--to 1.34"),
      await s.run("run reboot --yes --json"),
      await s.upgrade("--limit w2"),
    ])
      expect(command.exits(3).findings().join()).toContain("unfinished-run");
  });
});

describe("within one run", () => {
  it("rides out a link that is cut during kubeadm", async () => {
    const s = scenario();
    s.when(
      () => s.truth.host("cp1").isKubeadmRunning,
      () => s.world.cut("cp1", 60_000),
    );
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("finishes a package install that a crash cut short, holds included", async () => {
    const s = scenario();
    s.when(
      () => s.truth.host("w1").held.length < 3,
      () => s.world.crash("w1"),
    );
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
    expect(s.truth.host("w1").held).toHaveLength(3);
  });

  it("does not believe kubeadm's exit code", async () => {
    const s = scenario({ hosts: "cp1" });
    s.world.failKubeadm("cp1", "exit-0-without-upgrading");
    expect((await s.upgrade()).exits(1).summary.failure.message).toContain("kubeadm reported success, but");
    s.world.failKubeadm("cp1", "exit-1-after-upgrading");
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("fails when a worker dies in its turn, and goes on without it once that is accepted", async () => {
    const s = scenario({ hosts: "cp1 w1 w2 w3", vars: { kuberoll_reconnect_timeout: "3m" } });
    (
      await s.upgrade(
        "",
        atStep("w1", "install_kubelet", () => s.world.die("w1")),
      )
    ).exits(1);
    expect((await s.upgrade()).exits(3).findings()).toEqual(["dead-worker w1"]);
    (await s.upgrade("--accept dead-worker:w1")).exits(0);
    expect(s.kubelets()).toMatchObject({ w2: NEW, w3: NEW });
  });
});

describe("the lock", () => {
  it.each(["cp1 w1 w2", THREE])(
    "gives a second run exit 4 and the holder, while the first finishes (%s)",
    async (hosts) => {
      const s = scenario({ hosts });
      const rivals = [];
      s.when(
        () => s.truth.host("cp1").isKubeadmRunning && !s.truth.host("cp1").servesApi,
        () => rivals.push(s.upgrade(), s.run("abort --yes"), s.run("status --json")),
      );
      (await s.upgrade()).exits(0);
      const [second, abort, status] = await Promise.all(rivals);
      const { holder, since } = status.json.lock;
      expect(second.exits(4).text).toContain(`${holder}, since ${since}`);
      abort.exits(4);
      s.expectUpgraded();
    },
  );

  it("stops a run that has lost it before its next change", async () => {
    const s = scenario();
    let isAsleep = false;
    let second;
    s.intercept(({ session, phase }) =>
      isAsleep && session === s.world.sessions[0] && phase === "before" ? "drop" : undefined,
    );
    const first = s.upgrade(
      "",
      atStep("w1", "install_kubelet", () => {
        isAsleep = true;
        second = s.upgrade(
          "",
          atStep("w2", "drain", () => {
            isAsleep = false;
            s.calls.length = 0;
          }),
        );
      }),
    );
    expect((await first).exits(4).text).toContain("lost the cluster's lock");
    (await second).exits(0);
    const late = s.calls.filter(
      ({ session, writes, method }) => session === s.world.sessions[0] && writes && !/Lock$/.test(method),
    );
    expect(late.map(({ method }) => method)).toEqual([]);
    s.expectUpgraded();
  });
});

describe("a signal", () => {
  it.each([
    ["SIGINT", "w1", "drain", { cp1: NEW, w1: OLD, w2: OLD }],
    ["SIGTERM", "w1", "restart_kubelet", { cp1: NEW, w1: NEW, w2: OLD }],
    ["SIGHUP", "cp1", "kubeadm_upgrade", { cp1: OLD, w1: OLD, w2: OLD }],
    ["SIGINT", "w2", "stage", { cp1: OLD, w1: OLD, w2: OLD }],
  ])("%s at %s's %s stops at a safe point, uncordoned and unlocked", async (signal, host, step, kubelets) => {
    const s = scenario();
    const command = await s.upgrade(
      "",
      atStep(host, step, (it) => s.world.after(1000, () => it.signal(signal))),
    );
    expect(command.exits(130).stderr).toContain("run the same command again");
    expect([s.kubelets(), s.cordoned(), s.marks(), s.truth.isApiUp]).toEqual([kubelets, [], [], true]);
    expect((await s.run("status --json")).json.lock).toBeUndefined();
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("leaves at once when Ctrl-C comes twice", async () => {
    const s = scenario({ hosts: "cp1" });
    const twice = atStep("cp1", "restart_kubelet", (command) => {
      command.signal();
      const resume = s.world.sessions[0].clock.hold();
      setTimeout(() => {
        command.signal();
        resume();
      }, 200);
    });
    const command = (await s.upgrade("", twice)).exits(130);
    expect([command.summary, command.text]).toEqual([
      undefined,
      expect.stringMatching(/Left at once.*same command again/),
    ]);
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("before any change leaves nothing behind", async () => {
    const s = scenario();
    const command = s.start(`upgrade --yes --to ${NEW}`);
    s.intercept(() => void command.signal("SIGTERM"));
    expect((await command.done).exits(130).text).toContain("before any change");
    expect(s.writes()).toEqual([]);
  });
});

describe("abort", () => {
  it("asks first, tidies up, says that the mix is supported, and frees the cluster for another run", async () => {
    const s = scenario({ hosts: "cp1 w1 w2 w3", of: { w3: { cordoned: true } } });
    await s.upgrade("", atStep("w1", "drain", kill));
    (await s.run("abort")).exits(2);
    expect((await s.run("abort --dry-run --json")).exits(0).json).toMatchObject({ format: 1, uncordoned: ["w1"] });
    expect(s.cordoned()).toEqual(["w1", "w3"]);
    const { json } = (await s.run("abort --yes --json")).exits(0);
    expect(json).toMatchObject({
      aborted: `kuberoll upgrade --to ${NEW} -i ${s.directory}/hosts.yml`,
      uncordoned: ["w1"],
      supported: true,
    });
    expect([s.cordoned(), s.marks(), s.truth.hosts().flatMap(({ staged }) => staged)]).toEqual([["w3"], [], []]);
    expect((await s.run("abort")).exits(0).text).toContain("No run is unfinished");
    (await s.upgrade("--to 1.34.3")).exits(0);
    s.expectUpgraded("1.34.3", { stillCordoned: ["w3"] });
  });

  it("brings the API back first", async () => {
    const s = scenario();
    await crashOwnRun(s, "cp1", isMissing("kube-apiserver"));
    (await s.run("abort --yes")).exits(0);
    expect(s.truth.isApiUp).toBe(true);
  });

  it("says that a kubelet is down, and keeps the way back to the earlier one", async () => {
    const s = scenario({ of: { w1: { brokenKubelet: NEW } } });
    await s.upgrade(
      "",
      atStep("w1", "restart_kubelet", (command) => s.world.after(5000, () => command.kill())),
    );
    expect((await s.run("abort --yes")).exits(0).text).toContain("w1: the kubelet is not running");
    expect(s.writes().filter((write) => write.endsWith("tidy"))).toEqual(["cp1 tidy", "w2 tidy"]);
  });

  it("says when the mix is not supported", async () => {
    const s = scenario({ of: { w1: { version: "1.28.4" } } });
    expect((await s.run("abort --json")).json.supported).toBe(false);
  });
});
