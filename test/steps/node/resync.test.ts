import { describe, expect, it } from "vitest";
import { isMirror, isReady } from "../../../src/kube/objects.js";
import { RESYNC_ANNOTATION } from "../../../src/steps/node/resync.js";
import { atStep, isStep, NEW, scenario } from "../../support/scenario.js";

const THREE = "cp1 cp2 cp3 w1 w2";

const isNudge = ({ method, args }) =>
  method === "apiRequest" && RESYNC_ANNOTATION in (args[0].body?.metadata?.annotations ?? {});
const nudged = (s) => [...new Set(s.calls.filter(isNudge).map(({ args }) => args[0].path.split("/").at(-1)))];
const kubeadmSeconds = (run, host: string) =>
  run.events.find((event) => isStep(event, host, "kubeadm_upgrade", "step-finished")).seconds;

describe("a kubelet that puts off a replaced static pod", () => {
  it("starts it sooner for a nudge, which leaves no mark", async () => {
    const [s, plain] = [scenario({ hosts: THREE }), scenario({ hosts: THREE, vars: { kuberoll_nudge: false } })];
    const marks = new Set();
    const onEvent = (event) => {
      if (event.type !== "step-finished") return;
      for (const { metadata } of s.truth.pods())
        if (metadata.annotations?.[RESYNC_ANNOTATION]) marks.add(metadata.name);
    };
    const [fast, slow] = [(await s.upgrade("", { onEvent })).exits(0), (await plain.upgrade()).exits(0)];
    s.expectUpgraded();
    expect(kubeadmSeconds(slow, "cp2") - kubeadmSeconds(fast, "cp2")).toBeGreaterThan(24);
    expect([nudged(s).length, [...marks], nudged(plain)]).toEqual([12, [], []]);
  });

  it("reports it sooner too, where it had no API at the time", async () => {
    const seconds = [];
    for (const kuberoll_nudge of [false, true]) {
      const s = scenario({ hosts: THREE, version: NEW, vars: { kuberoll_nudge } });
      seconds.push(kubeadmSeconds((await s.upgrade("--to 1.34.3")).exits(0), "cp2"));
    }
    expect(seconds[0] - seconds[1]).toBeGreaterThan(80);
  });

  it("is not nudged while the only API server has no etcd, since the request would hang", async () => {
    const s = scenario();
    const etcds = new Set();
    s.intercept((call) => void (isNudge(call) && etcds.add(s.truth.host("cp1").staticPods.etcd?.ready)));
    (await s.upgrade()).exits(0);
    expect([...etcds]).toEqual([true]);
  });

  it("is left to itself, without a word, if an admission policy refuses the nudge", async () => {
    const s = scenario({ hosts: THREE });
    s.intercept((call) => (call.phase === "before" && isNudge(call) ? { status: 400 } : undefined));
    const run = (await s.upgrade()).exits(0);
    s.expectUpgraded();
    expect(nudged(s)).toHaveLength(12);
    expect(run.events.filter(({ level }) => level === "warning")).toEqual([]);
  });
});

it("a control plane is not done while the kubelet that kubeadm restarted has yet to probe its pods", async () => {
  const s = scenario({ hosts: THREE });
  const unready = new Set();
  let isDone = false;
  s.world.observe(() => {
    if (!isDone || s.truth.host("cp1").installed.kubelet !== s.truth.host("w1").installed.kubelet) return;
    for (const pod of s.truth.pods().filter(isMirror))
      if (pod.spec.nodeName === "cp1" && !isReady(pod)) unready.add(pod.metadata.name);
  });
  const noteEnd = () => {
    isDone = true;
  };
  (await s.upgrade("", atStep("cp1", "kubeadm_upgrade", noteEnd, "step-finished"))).exits(0);
  expect([isDone, [...unready]]).toEqual([true, []]);
});
