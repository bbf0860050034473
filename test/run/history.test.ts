import { describe, expect, it } from "vitest";
import type { Host } from "../../src/host/types.js";
import { readHistory } from "../../src/survey/history.js";
import { bytesOf, KEPT_BYTES, listsOf, mergeHistory } from "../../src/survey/history-file.js";
import { OWN_VERSION } from "../../src/util/own-version.js";
import { atStep, KILLED, NEW, OLD, type ScenarioSpec, scenario } from "../support/scenario.js";

const THREE = "cp1 cp2 cp3 w1 w2";
const LOCK_LIFE_MS = 31_000;

function cluster(spec: ScenarioSpec = {}) {
  const s = scenario(spec);
  const planes = s.truth.hosts().flatMap(({ name, role }) => (role === "control-plane" ? name : []));
  async function on<T>(names: string[], work: (hosts: Host[]) => Promise<T>) {
    const session = s.world.open();
    return work(names.map((name) => session.host({ name }))).finally(() => session.close());
  }
  const playbook = s.write("job.yml", [{ hosts: "w1", tasks: [{ name: "Work", shell: "work" }] }]);
  const runs = (names = planes, size?: number) => on(names, (hosts) => readHistory(hosts, size));
  return {
    ...s,
    runs,
    job: (options?) => s.run(`run ${playbook} --yes --json`, options),
    outcomes: async () =>
      (await runs()).map(({ outcome, attempts }) => `${outcome}: ${attempts.map((it) => it.outcome).join(" ")}`),
    store: (name: string, lines: readonly string[]) =>
      on([name], async ([host]) => host?.writeHistory?.(1e6, [...lines], "replace")),
  };
}

function line(sequence: number, path: string[], padding = 0) {
  const attempt = { id: `a${sequence}`, operator: "o", adminHost: "h", command: "c".repeat(padding), outcome: "done" };
  return JSON.stringify({
    ...{ format: 1, sequence, revision: 2, controlPlanes: 1, run: `r${sequence}`, playbook: "p", path },
    attempt: { ...attempt, startedAt: "2026-01-01T00:00:00Z", ...listsOf([], []), backups: [] },
  });
}

describe("what is recorded", () => {
  it("has who, what, when, what was accepted and where the backups are", async () => {
    const s = cluster({ workloads: [{ name: "shop/lone", kind: "Pod", nodes: ["w1"] }] });
    const [blocker = ""] = (await s.plan()).findings();
    const { summary, events } = (await s.upgrade(`--accept ${blocker.split(" ")[0]}`)).exits(0);
    const [run, ...others] = await s.runs();
    const id = events.find(({ type }) => type === "run-started").run;
    expect(run).toMatchObject({ run: id, playbook: "upgrade", path: [NEW], outcome: "done", unfinished: false });
    expect([others, summary.backups.length]).toEqual([[], 2]);
    expect(run?.attempts).toMatchObject([
      {
        operator: "operator",
        adminHost: "fake-admin",
        version: OWN_VERSION,
        command: expect.stringContaining(`kuberoll upgrade --to ${NEW}`),
        hosts: ["cp1", "w1", "w2"],
        accepted: [blocker.replace(" ", ":")],
        backups: summary.backups,
      },
    ]);
    const { startedAt = "", endedAt = "" } = run?.attempts[0] ?? {};
    expect((Date.parse(endedAt) - Date.parse(startedAt)) / 1000).toBeCloseTo(summary.seconds, -1);
  });

  it("has each attempt's end, and a killed one's backups", async () => {
    const s = cluster({ hosts: THREE });
    const kill = atStep("cp2", "kubeadm_upgrade", (command) => command.kill());
    (await s.upgrade("", kill)).exits(KILLED);
    expect(await s.outcomes()).toEqual(["running: running"]);
    await s.world.advance(LOCK_LIFE_MS);
    expect(await s.outcomes()).toEqual(["killed: killed"]);
    const interrupt = atStep("cp3", "drain", (command) => command.signal());
    (await s.upgrade("", interrupt)).exits(130);
    s.world.breakKubelet("w1", NEW);
    const { summary } = (await s.upgrade()).exits(1);
    s.world.breakKubelet("w1", undefined);
    (await s.upgrade("--deadline 1s")).exits(130);
    (await s.upgrade()).exits(0);
    expect(await s.outcomes()).toEqual(["done: killed interrupted failed paused done"]);
    const attempts = (await s.runs())[0]?.attempts ?? [];
    expect(attempts[0]?.backups.map(({ kind }) => kind)).toContain("etcd");
    expect([attempts[0]?.endedAt, attempts[2]?.error]).toEqual([undefined, summary.failure.message]);
  });

  it("has an abort as the last attempt of the run that it gave up", async () => {
    const s = cluster({ shell: [{ match: "work", code: 1 }] });
    (await s.job()).exits(1);
    (await s.run("abort --dry-run")).exits(0);
    expect(await s.runs()).toMatchObject([{ outcome: "failed", unfinished: true }]);
    (await s.run("abort --yes")).exits(0);
    (await s.run("abort --yes")).exits(0);
    expect(await s.outcomes()).toEqual(["given-up: failed given-up"]);
  });

  it("calls a run replaced once another has taken its journal", async () => {
    const s = cluster({ shell: [{ match: "work", code: 1 }] });
    (await s.job()).exits(1);
    (await s.upgrade("", { alter: () => ({ readJournal: async () => [] }) })).exits(0);
    const [first, second] = await s.runs();
    expect(first).toMatchObject({ outcome: "replaced", replacedBy: second?.run, attempts: [{ outcome: "failed" }] });
    expect(second).toMatchObject({ outcome: "done", replacedBy: undefined });
  });

  it("takes a backup, which keeps no journal, neither for replaced nor for the one that replaces", async () => {
    const s = cluster();
    const interrupt = atStep("w1", "drain", (command) => command.signal());
    (await s.upgrade("", interrupt)).exits(130);
    const etcdSnapshot = () => {
      throw new Error("no snapshot");
    };
    (await s.run("run backup --yes", { alter: () => ({ etcdSnapshot }) })).exits(1);
    expect(await s.outcomes()).toEqual(["interrupted: interrupted", "failed: failed"]);
    (await s.run("rollback --yes --accept minor-downgrade --reason INC-7")).exits(0);
    const runs = await s.runs();
    expect(runs).toMatchObject([
      { playbook: "upgrade", from: OLD, outcome: "replaced", replacedBy: runs[2]?.run },
      { playbook: "backup", outcome: "failed" },
      { playbook: "rollback", from: NEW, outcome: "done", attempts: [{ reason: "INC-7" }] },
    ]);
  });

  it("has nothing of a command that changed nothing", async () => {
    const s = cluster();
    (await s.plan()).exits(0);
    (await s.upgrade("--dry-run")).exits(0);
    (await s.run(`rehearse --to ${NEW}`)).exits(0);
    (await s.upgrade(`--to ${OLD}`)).exits(0);
    (await s.run(`upgrade --to ${NEW}`, { answers: ["n"] })).exits(130);
    s.world.setEtcdAlarms(["NOSPACE"]);
    (await s.upgrade()).exits(3);
    expect([await s.runs(), s.writes()]).toEqual([[], []]);
  });

  it("is written before any change, also before a resumed run repairs anything", async () => {
    const s = cluster();
    const kill = atStep("cp1", "kubeadm_upgrade", (command) => command.kill());
    for (const options of [kill, undefined]) {
      s.calls.length = 0;
      await s.upgrade("", options);
      expect(s.writes().find((call) => !call.endsWith("claimLock"))).toBe("cp1 writeHistory");
    }
  });

  it("cuts long lists short, keeping their counts and every kind of finding", () => {
    const many = Array.from({ length: 300 }, (_, at) => `a:${at}`);
    const { hosts, hostCount, accepted, acceptedCount } = listsOf(many, [...many, "b:1"]);
    expect([hosts.length, hostCount, accepted.length, acceptedCount]).toEqual([100, 300, 100, 301]);
    expect(accepted).toContain("b:1");
  });
});

describe("the copies", () => {
  const full = (names: string) => ({
    alter: (host: Host) =>
      names.includes(host.name) ? { writeHistory: () => Promise.reject(new Error("No space left")) } : undefined,
  });

  it("need a majority before a run changes anything", async () => {
    const s = cluster({ hosts: THREE });
    const { summary } = (await s.job(full("cp2 cp3"))).exits(1);
    expect(summary.failure).toMatchObject({ message: expect.stringContaining("history could not be written") });
    expect([summary.failure.details[0], s.truth.shellRuns]).toEqual(["No space left", []]);
  });

  it("heal where one missed a run, is new, or has half a line", async () => {
    const s = cluster({ hosts: THREE });
    (await s.job(full("cp3"))).exits(0);
    await s.store("cp2", [s.truth.host("cp2").history[0]?.slice(0, 50) ?? ""]);
    expect(await s.outcomes()).toEqual(["done: done"]);
    (await s.job()).exits(0);
    const all = await s.runs();
    expect(all).toHaveLength(2);
    for (const name of ["cp2", "cp3"]) expect(await s.runs([name], 1)).toEqual(all);
  });

  it("give no answer from a minority", async () => {
    const s = cluster({ hosts: THREE });
    (await s.job()).exits(0);
    await expect(s.runs(["cp1"])).rejects.toThrow("majority of 3 control planes");
    s.world.cut("cp3");
    expect(await s.outcomes()).toEqual(["done: done"]);
    s.world.cut("cp2");
    await expect(s.runs()).rejects.toThrow("majority of 3 control planes");
  });

  it("do not fail a run whose end they cannot take", async () => {
    const s = cluster();
    s.intercept(({ method }) => (method === "writeHistory" && s.truth.shellRuns.length > 0 ? "drop" : undefined));
    expect((await s.job()).exits(0).text).toContain("may show this attempt as killed");
  });

  it("keep a newer kuberoll's lines, which stop no run but are not passed over", async () => {
    const s = cluster({ hosts: THREE });
    await s.store("cp1", ['{"format":2}']);
    (await s.job()).exits(0);
    expect(s.truth.host("cp2").history).toContain('{"format":2}');
    await expect(s.runs()).rejects.toThrow("from a newer kuberoll");
  });

  it("are bounded, and other runs push no upgrade out", async () => {
    const s = cluster();
    await s.store("cp1", [line(1, [OLD]), ...Array.from({ length: 210 }, (_, at) => line(at + 2, [], 10_000))]);
    (await s.job()).exits(0);
    const { history } = s.truth.host("cp1");
    expect(bytesOf(history)).toBeLessThan(KEPT_BYTES + 2000);
    const ids = (await s.runs()).map(({ run }) => run);
    expect([ids[0], ids.at(-2), ids.length]).toEqual(["r1", "r211", 52]);
    expect(mergeHistory([history, [line(2, [], 10_000)]]).kept).toHaveLength(52);
  });
});
