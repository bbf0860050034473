import { expect, it } from "vitest";
import { awaitedLeader } from "../../../src/steps/gates/leaders.js";

function leadsAt(second, seenAt, paceSeconds) {
  const cluster = { renewalsOf: () => ({ seenAt: seenAt.map((at) => at * 1000), paceMs: paceSeconds * 1000 }) };
  return awaitedLeader(cluster, { members: [] }, { now: () => second * 1000 }) === undefined;
}

it("trusts a leader until its next renewal is overdue, at whatever pace it renews", () => {
  expect([leadsAt(5, [2, 4], 2), leadsAt(8, [2, 4], 2)]).toEqual([true, false]);
  expect([leadsAt(30, [10, 20], 10), leadsAt(32, [10, 20], 10)]).toEqual([true, false]);
});

it("does not take a renewal that arrived late for a slow pace", () => {
  expect(leadsAt(30, [2, 24], 2)).toBe(false);
});
