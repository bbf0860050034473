import { expect, it } from "vitest";
import { LinkError } from "../../src/util/errors.js";
import { atStep, NEW, scenario } from "../support/scenario.js";

/** What w1 still has staged as w2 is about to go back into service. */
async function stagedLate(s, flags = "") {
  let staged: string[];
  const look = () => (staged = s.truth.host("w1").staged);
  (await s.upgrade(flags, atStep("w2", "uncordon", look))).exits(0);
  expect(s.truth.hosts().flatMap((host) => [...host.staged, ...host.jobs])).toEqual([]);
  return staged;
}

it("tidies a worker once, as soon as it has had its last turn", async () => {
  const s = scenario();
  expect(await stagedLate(s)).toEqual([]);
  expect(s.writes().filter((write) => write.endsWith("tidy"))).toEqual(["w1 tidy", "w2 tidy", "cp1 tidy"]);
});

it("waits for the end when a task is delegated, since its job may be on that worker", async () => {
  const s = scenario({ vars: { kuberoll_before_drain: [{ shell: "true", delegate_to: "w1" }] } });
  expect(await stagedLate(s)).toEqual([NEW]);
});

it("tidies at the end a worker that did not answer at first", async () => {
  const s = scenario();
  let tries = 0;
  const alter = (host) =>
    host.name === "w1"
      ? { tidy: () => (++tries === 1 ? Promise.reject(new LinkError("dropped", "w1: no answer")) : host.tidy()) }
      : undefined;
  (await s.upgrade("", { alter })).exits(0);
  expect([tries, s.truth.host("w1").staged]).toEqual([2, []]);
});
