import { expect, it } from "vitest";
import { atStep, scenario } from "../support/scenario.js";

it.each([
  ["429", "before", { status: 429 }],
  ["503", "before", { status: 503 }],
  ["a lost reply", "after", "drop"],
])("rides out %s on every third write to the API", async (_what, when, verdict) => {
  const s = scenario();
  let count = 0;
  s.intercept(({ target, writes, phase }) =>
    target === "api" && writes && phase === when && ++count % 3 === 0 ? verdict : undefined,
  );
  (await s.upgrade()).exits(0);
  expect(count).toBeGreaterThan(9);
  s.expectUpgraded();
});

it("lists again when its watches expire during a drain", async () => {
  const s = scenario();
  (
    await s.upgrade(
      "",
      atStep("w1", "drain", () => s.world.after(500, () => s.world.expireWatches())),
    )
  ).exits(0);
  s.expectUpgraded();
});

it("does not lose a taint that someone adds just as it writes its own", async () => {
  const s = scenario();
  const theirs = { key: "theirs", effect: "PreferNoSchedule" };
  const stop = s.intercept(({ request, phase }) => {
    if (phase !== "before" || request?.method !== "PATCH" || !request.path.includes("nodes/w2")) return undefined;
    stop();
    s.patch("/api/v1/nodes/w2", { spec: { taints: [theirs] } });
  });
  (await s.upgrade()).exits(0);
  expect(s.truth.node("w2").spec.taints).toEqual([theirs]);
});
