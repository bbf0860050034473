import type { BackendContext, BackendSession } from "../backend/types.js";
import { InputError } from "../util/errors.js";
import { specFromInventory } from "./inventory.js";
import type { HostSpec } from "./spec.js";
import { StateFile } from "./state-file.js";
import { createFakeWorld, type FakeWorld } from "./world.js";

/** A saved cluster keeps its shape, but takes its faults from the inventory, so that they can be mended. */
function applyFaults(world: FakeWorld, hosts: HostSpec[], path: string | undefined): void {
  const known = new Set(world.truth.hosts().map(({ name }) => name));
  for (const { name, refuses, brokenKubelet, dead } of hosts) {
    if (!known.has(name)) {
      throw new InputError(`${path}: the saved fake cluster has no host ${name}`, {
        fix: "Use the inventory that made it, or delete the file to start with a new cluster.",
      });
    }
    world.refuse(name, refuses);
    world.breakKubelet(name, brokenKubelet);
    if (dead) world.die(name);
  }
}

export function openFromInventory({ inventory }: BackendContext): BackendSession {
  const spec = specFromInventory(inventory);
  const file = spec.stateFile ? new StateFile(spec.stateFile) : undefined;
  const saved = file?.load();
  const world = saved ?? createFakeWorld(spec);
  if (saved) {
    applyFaults(saved, spec.hosts, spec.stateFile);
    saved.scriptShell(spec.shell ?? []);
    saved.setSpeed(spec.speed);
  } else file?.save(world);
  const flush = file?.follow(world);
  const session = world.open();
  return {
    host: (host) => session.host(host),
    clock: session.clock,
    admin: session.admin,
    async close(): Promise<void> {
      await session.close();
      flush?.();
    },
  };
}
