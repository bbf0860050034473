import { expect, it } from "vitest";
import { allocatable, mayRunOn, podRequests } from "../../src/kube/fit.js";
import { node, pod } from "../checks/support.js";

it("counts sidecars beside the init containers that follow them", () => {
  const container = (cpu, restartPolicy) => ({ restartPolicy, resources: { requests: { cpu } } });
  const initContainers = [container("100m", "Always"), container("2")];
  expect(podRequests(pod("a", "w1", { cpu: "0.5", initContainers }))).toEqual({ cpu: 2100, memory: 0, pods: 1 });
  expect(allocatable(node("w1"))).toEqual({ cpu: 4000, memory: 16 * 2 ** 30, pods: 110 });
});

it("heeds hard taints, and not cordons", () => {
  const tainted = (key, effect) => node("w1", { unschedulable: true, taints: [{ key, effect }] });
  expect(mayRunOn(pod("a"), tainted("gpu", "NoSchedule"))).toBe(false);
  expect(mayRunOn(pod("a", "w1", { tolerations: [{ key: "gpu" }] }), tainted("gpu", "NoSchedule"))).toBe(true);
  expect(mayRunOn(pod("a"), tainted("gpu", "PreferNoSchedule"))).toBe(true);
  expect(mayRunOn(pod("a"), tainted("node.kubernetes.io/unschedulable", "NoSchedule"))).toBe(true);
});
