import { join } from "node:path";
import { expect, it } from "vitest";
import { NEW, OLD, scenario } from "../support/scenario.js";

const PATIENTLY = { timeout: 60_000 };
const BUILT_IN = { backends: [] };

it("follows the fake cluster that another command upgrades, until Ctrl-C", async () => {
  const s = scenario({ hosts: "cp1" });
  const state = `-e fake_state=${join(s.directory, "state.json")}`;
  const watch = s.start(`status --watch --json ${state}`, BUILT_IN);
  const lastNode = () => JSON.stringify(watch.events.findLast(({ type }) => type === "node"));
  await expect.poll(lastNode, PATIENTLY).toContain(OLD);
  (await s.upgrade(state, BUILT_IN)).exits(0);
  await expect.poll(lastNode, PATIENTLY).toContain(NEW);
  watch.signal();
  (await watch.done).exits(0);
});

it("asks little of a cluster in which nothing happens", async () => {
  const s = scenario();
  const watch = s.start("status --watch");
  await expect.poll(() => watch.stdout, PATIENTLY).toContain("shop/web");
  watch.signal("SIGTERM");
  (await watch.done).exits(0);
  expect(s.writes()).toEqual([]);
  expect(s.calls.filter(({ target }) => target === "api").length).toBeLessThan(50);
});
