import type { Backend } from "../../host/backend.js";

export { fakeHosts } from "./build/model.js";
export { fillerWorkloads } from "./build/workloads.js";
export type { Effect, Interception, Verdict } from "./line.js";
export { RELEASES } from "./releases.js";
export type { FakeSession } from "./session.js";
export type { HostSpec, OperatorsSpec, ShellRule, WorkloadSpec, WorldSpec } from "./spec.js";
export type { Harm, KubeadmFault, ShellRun } from "./state.js";
export type { HostTruth, Truth } from "./truth.js";
export { createFakeWorld, FakeWorld, type Happening } from "./world.js";

/** Builds its world from the inventory's `fake_*` variables. */
export const fakeBackend: Backend = {
  connections: ["fake"],
  open: async (context) =>
    context.isWatching
      ? (await import("./watcher.js")).openWatcher(context)
      : (await import("./backend.js")).openFromInventory(context),
};
