import { describe, expect, it } from "vitest";
import type { RunEvent } from "../../src/run/events.js";
import { figuresOf } from "./figures.js";
import { movementsOf, type Sighting } from "./observer.js";
import { podListsIn } from "./reads.js";
import type { UpgradeRun } from "./results.js";
import { timingOf } from "./timing.js";

const seen = (second, object) => ({ at: second * 1000, type: "MODIFIED", object }) as Sighting;
const node = (second, name, version, unschedulable = false, labels = {}) =>
  seen(second, {
    kind: "Node",
    metadata: { name, labels },
    spec: { unschedulable },
    status: {
      nodeInfo: { kubeletVersion: `v${version}` },
      allocatable: { pods: "110" },
      conditions: [{ type: "Ready", status: "True" }],
    },
  });
const pod = (second, name, nodeName, reason?) =>
  seen(second, {
    kind: "Pod",
    metadata: { name, namespace: "bench", uid: name, ownerReferences: [{ name: "slow" }] },
    spec: { nodeName },
    status: { conditions: [{ reason }] },
  });
const EVICTED = "EvictionByEvictionAPI";

describe("the observer", () => {
  it("times from the first worker's cordon, and blames only a placement that had a better choice", () => {
    const sightings = [
      pod(0, "a", "w1"),
      node(5, "cp1", "1.33.4", true, { "node-role.kubernetes.io/control-plane": "" }),
      node(6, "cp1", "1.33.4", false, { "node-role.kubernetes.io/control-plane": "" }),
      node(10, "w1", "1.32.3", true),
      pod(11, "a", "w1", EVICTED),
      pod(11, "b", "w2"),
      node(30, "w1", "1.33.4"),
      node(31, "w2", "1.32.3", true),
      pod(32, "b", "w2", EVICTED),
      pod(32, "c", "w3"),
      pod(60, "c", "w3", EVICTED),
      pod(60, "d", "w1"),
    ];
    expect(movementsOf(sightings, "1.33.4", 100_000)).toEqual({
      workerSeconds: 90,
      evictions: 3,
      evictedTwice: ["bench/b", "bench/c"],
      avoidable: ["bench/c"],
    });
  });
});

describe("idle time", () => {
  it("counts a gap only when no host has a step, and steady periods apart", () => {
    const at = (second, body) => ({ time: new Date(second * 1000).toISOString(), ...body }) as RunEvent;
    const events = [
      at(2, { type: "play-started", play: "Workers" }),
      at(2, { type: "step-started" }),
      at(3, { type: "step-started" }),
      at(5, { type: "step-finished", step: "drain", seconds: 3 }),
      at(6, { type: "step-started" }),
      at(7, { type: "step-finished", step: "drain", seconds: 4 }),
      at(10, { type: "waited", lateSeconds: 0.5, steadySeconds: 3 }),
      at(10, { type: "step-finished", step: "settle", seconds: 4 }),
      at(12, { type: "step-started" }),
      at(13, { type: "step-finished", step: "settle", seconds: 1 }),
      at(14, { type: "run-finished", summary: { journalSeconds: 0.25 } }),
    ];
    expect(timingOf(events, 0, 14_000)).toEqual({
      steps: { "Workers: drain": 7, "Workers: settle": 5 },
      beforeSteps: 2,
      afterSteps: 1,
      idle: { lateWaits: 0.5, betweenSteps: 2, journal: 0.25 },
      steady: 3,
    });
  });
});

describe("the figures", () => {
  const run = (tool, wallSeconds, rest = {}): UpgradeRun => ({
    comparison: "control-planes",
    tool,
    directory: "",
    exit: 0,
    verified: true,
    webFailed: 0,
    wallSeconds,
    ...rest,
  });
  const verdicts = (...upgrades) => figuresOf({ upgrades }).flatMap((it) => (it.figure[0] === "1" ? it.verdict : []));
  const baseline = [run("ansible", 500), run("ansible", 500), run("ansible", 9, { exit: 2 })];

  it("are of the latest good runs", () => {
    expect(verdicts(...baseline)).toEqual(["not measured"]);
    expect(verdicts(...baseline, run("kuberoll", 390))).toEqual(["holds", "holds"]);
    expect(verdicts(...baseline, run("kuberoll", 390), run("kuberoll", 400))).toEqual(["holds", "holds"]);
    expect(verdicts(...baseline, run("kuberoll", 390), run("kuberoll", 420))).toEqual(["MISSED", "holds"]);
  });

  it.each([
    [100, 20, "holds holds"],
    [101, 21, "MISSED MISSED"],
  ])("judge %i s on the workers, and %i evictions", (seconds, evictions, expected) => {
    const on = (tool, workerSeconds, evictions) =>
      run(tool, 0, { comparison: "workers", movements: { workerSeconds, evictions, evictedTwice: [], avoidable: [] } });
    const figures = figuresOf({ upgrades: [on("ansible", 300, 40), on("kuberoll", seconds, evictions)] });
    expect(figures.flatMap((it) => (/on workers|evictions/.test(it.figure) ? it.verdict : [])).join(" ")).toBe(
      expected,
    );
  });

  it("is not fooled by a quick failure or by dropped requests", () => {
    expect(verdicts(...baseline, run("kuberoll", 5, { exit: 1 }))).toEqual(["MISSED", "MISSED"]);
    expect(verdicts(...baseline, run("kuberoll", 300, { webFailed: 1 }))).toEqual(["holds", "MISSED"]);
  });

  it("counts only answered lists of all pods", () => {
    const line = (code, scope, verb, count) =>
      `apiserver_request_total{code="${code}",group="",resource="pods",scope="${scope}",verb="${verb}"} ${count}`;
    const lines = [line(200, "cluster", "LIST", 21), line(410, "cluster", "LIST", 1)];
    lines.push(line(200, "namespace", "LIST", 4), line(200, "cluster", "WATCH", 8));
    expect(podListsIn(lines.join("\n"))).toBe(21);
  });
});
