import { describe, expect, test } from "vitest";
import { atStep, isStep, KILLED, type ScenarioSpec, scenario } from "../../support/scenario.js";

const OLD = "containerd://1.7.24";
const NEW = "containerd://2.1.4";
const CONFIG = "/etc/containerd/config.toml";
const CRI = 'plugins."io.containerd.grpc.v1.cri"';
const RUN = "run containerd --yes --json";

function cluster({ of = {}, ...spec }: ScenarioSpec = {}) {
  const hosts = Object.fromEntries(["cp1", "w1", "w2"].map((name) => [name, { runtime: OLD, ...of[name] }]));
  const it = scenario({ ...spec, of: hosts });
  return { ...it, runtimes: () => it.truth.hosts().map(({ runtime }) => runtime) };
}

const withConfig = (text: string) => ({ of: { w2: { files: { [CONFIG]: text } } } });
const drained = ({ events }) => events.filter((it) => isStep(it, it.host, "drain")).map(({ host }) => host);
const planOf = ({ events: [first] }) => first.plan ?? first;

describe("run containerd", () => {
  test("stages every host, then upgrades them in turn, but for one that has the version", async () => {
    const { run, runtimes, cordoned, truth } = cluster({ of: { w1: { runtime: NEW } } });
    const command = (await run(`${RUN} -e containerd_version=2.1`)).exits(0);
    const started = command.events.filter(({ type, step }) => type === "step-started" && /containerd|drain/.test(step));
    expect(started.map(({ step, host }) => `${step} ${host}`)).toEqual([
      "stage_containerd cp1",
      "stage_containerd w2",
      "drain cp1",
      "upgrade_containerd cp1",
      "drain w2",
      "upgrade_containerd w2",
    ]);
    expect([runtimes(), cordoned(), truth.harms]).toEqual([[NEW, NEW, NEW], [], []]);
    expect(drained((await run(RUN)).exits(0))).toEqual([]);
  });

  test.each([
    ["", "2.1.4"],
    ["-e containerd_version=2.0", "2.0.7"],
    ["-e containerd_version=v2.1.1", "2.1.1"],
    ["-e containerd_version=9.0", "9.0.0"],
  ])("with %j a dry run names %s, and writes nothing", async (flags, version) => {
    const { run, writes } = cluster({ containerdReleases: ["1.7.28", "2.0.7", "2.1.1", "2.1.4", "9.0.0"] });
    const command = (await run(`run containerd --dry-run --json ${flags}`.trim())).exits(0);
    const details = planOf(command).steps.flatMap(({ step, detail }) => (step === "upgrade_containerd" ? detail : []));
    expect(details).toEqual(Array(3).fill(`containerd 1.7.24 to ${version}`));
    expect(command.findings("warning").includes("runtime-unlisted w1")).toBe(version === "9.0.0");
    expect(writes()).toEqual([]);
  });

  test("reads YAML's 2.0 as a series, and refuses what is no version", async () => {
    const { run, runtimes } = cluster({ vars: { containerd_version: 2.0 } });
    expect((await run(`${RUN} -e containerd_version=latest`)).exits(2).text).toContain("such as 2.1 or 2.1.4");
    (await run(RUN)).exits(0);
    expect(new Set(runtimes())).toEqual(new Set(["containerd://2.0.7"]));
  });

  const unit = { "/etc/systemd/system/containerd.service.d/kill.conf": "[Service]\nKillMode=mixed\n" };
  const oldImage = { workloads: [{ name: "shop/web", image: "r.io/schema1:1", replicas: 1, nodes: ["w2"] }] };
  test.each<[string, ScenarioSpec, string]>([
    ["runtime-downgrade", { of: { w2: { runtime: "containerd://2.2.0" } } }, "has containerd 2.2.0"],
    ["runtime-unsupported", { of: { w2: { runtime: "cri-o://1.32.1" } } }, "uses cri-o"],
    [
      "runtime-unavailable",
      { groups: { odd: { hosts: "w2", vars: { containerd_version: "2.5" } } } },
      "only 2.1.4, 2.0.7 and 1.7.28",
    ],
    ["runtime-config-invalid", withConfig("version = = 2"), CONFIG],
    ["runtime-kills-containers", { of: { w2: { files: unit } } }, "KillMode=mixed"],
    ["image-schema-1", oldImage, "r.io/schema1:1"],
    ["runtime-setting-lost", withConfig(`[${CRI}.registry.configs."r.io".tls]\nca_file = "/ca"`), "tls.ca_file"],
  ])("is blocked by %s", async (id, spec, words) => {
    const { run, writes } = cluster({ vars: { containerd_version: "2.1" }, ...spec });
    const command = (await run(RUN)).exits(3);
    expect([command.findings(), writes()]).toEqual([[`${id} w2`], []]);
    expect(command.text).toContain(words);
  });

  test("is blocked where no repository has containerd at all, and idle where none has a newer one", async () => {
    const { run, world } = cluster({ containerdReleases: [] });
    expect((await run(RUN)).exits(3).findings()).toContain("runtime-unavailable w1");
    world.model.state.containerdReleases = ["1.7.24"];
    expect(drained((await run(RUN)).exits(0))).toEqual([]);
  });

  test("stops before any drain for what only the new binary drops, shows no password, and can be waived", async () => {
    const { run, runtimes } = cluster(withConfig('[plugins.cri.registry.configs."r.io".auth]\npassword = "hunter22"'));
    const refused = (await run(RUN)).exits(1);
    expect(refused.summary.failure.details).toEqual([
      'cri.registry.configs."r.io".auth.password: containerd 2.1.4 drops it.',
    ]);
    expect([drained(refused), runtimes()]).toEqual([[], [OLD, OLD, OLD]]);
    (await run(`${RUN} --accept runtime-setting-lost:w1`)).exits(1);

    const waived = (await run(`${RUN} --accept runtime-setting-lost:w2`)).exits(0);
    expect([waived.findings("info"), runtimes()]).toEqual([
      expect.not.arrayContaining(["accept-unused cluster"]),
      [NEW, NEW, NEW],
    ]);
    expect(refused.text + waived.text).not.toContain("hunter22");
  });

  test("stops before any drain if the new default sandbox image cannot be had", async () => {
    const { run, world } = cluster();
    world.model.state.missingImages.push("pause:3.10");
    const command = (await run(RUN)).exits(1);
    expect(drained(command)).toEqual([]);
    expect(command.text).toContain("pause:3.10, which its registry lacks");
  });

  test.each(["no-start", "no-pods"] as const)(
    "goes back and stops when the new one has %s",
    async (brokenContainerd) => {
      const { run, runtimes, cordoned } = cluster({ of: { w1: { brokenContainerd } } });
      for (const _ of ["the first time", "and the second"]) {
        const command = (await run(RUN)).exits(1);
        expect(command.summary.failure.details).toContain("containerd 1.7.24 is back, and the node is healthy.");
        expect([runtimes(), cordoned()]).toEqual([[NEW, OLD, OLD], []]);
      }
    },
  );
});

describe("--with containerd", () => {
  test("shares the upgrade's drain, and keeps to what a saved plan names", async () => {
    const { run, plan, world, directory, runtimes, expectUpgraded } = cluster();
    const saved = `${directory}/plan.json`;
    (await plan(`--with containerd --out ${saved}`)).exits(0);
    (await run(`rehearse --plan ${saved}`)).exits(0);
    world.model.state.containerdReleases = ["2.1.4", "2.1.5"];
    expect((await run(`upgrade --yes --plan ${saved}`)).exits(3).text).toContain(
      "upgrade_containerd on w1 was containerd 1.7.24 to 2.1.4, and is now containerd 1.7.24 to 2.1.5.",
    );
    world.model.state.containerdReleases = undefined;
    expect(drained((await run(`upgrade --yes --json --plan ${saved}`)).exits(0))).toEqual(["cp1", "w1", "w2"]);
    expect(runtimes()).toEqual([NEW, NEW, NEW]);
    expectUpgraded();
  });

  test("leaves a worker that goes back with its old kubelet, and in service", async () => {
    const { upgrade, runtimes, kubelets, cordoned } = cluster({ of: { w1: { brokenContainerd: "no-pods" } } });
    (await upgrade("--with containerd")).exits(1);
    expect([runtimes(), kubelets().w1, cordoned()]).toEqual([[NEW, OLD, OLD], "1.32.3", []]);
  });
});

describe("after kill -9", () => {
  /** Kills the run at its nth write to w1 or the journal from w1's drain on. Undefined if there are fewer. */
  async function killed(nth: number, spec?: ScenarioSpec) {
    const it = cluster(spec);
    let left = Number.POSITIVE_INFINITY;
    const command = it.start(
      RUN,
      atStep("w1", "upgrade_containerd", () => (left = nth)),
    );
    const stop = it.intercept(({ writes, phase, method }) => {
      if (writes && phase === "after" && method !== "claimLock" && --left === 0) command.kill();
      return undefined;
    });
    const { code } = await command.done;
    stop();
    return code === KILLED ? it : undefined;
  }
  const moments = [1, 2, 3, 4, 5, 6, 7, 8];

  test.each(moments)("at write %i, the same command finishes", async (nth) => {
    const { run, runtimes, cordoned } = await killed(nth);
    (await run(RUN)).exits(0);
    expect([runtimes(), cordoned()]).toEqual([[NEW, NEW, NEW], []]);
  });

  const broken = { of: { w1: { brokenContainerd: "no-pods" as const } } };
  test.each(moments)("at write %i with a bad containerd, the same command goes back", async (nth) => {
    const { run, runtimes, cordoned } = await killed(nth, broken);
    (await run(RUN)).exits(1);
    expect([runtimes(), cordoned()]).toEqual([[NEW, OLD, OLD], []]);
  });

  test.each(moments)("at write %i with a bad containerd, abort leaves the old one working", async (nth) => {
    const { run, runtimes, cordoned } = await killed(nth, broken);
    (await run("abort --yes")).exits(0);
    expect([runtimes(), cordoned()]).toEqual([[NEW, OLD, OLD], []]);
  });
});
