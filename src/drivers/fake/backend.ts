import { writeFileSync } from "node:fs";
import type { BackendContext, BackendSession } from "../../host/backend.js";
import { InputError, messageOf } from "../../util/errors.js";
import { specFromInventory } from "./inventory.js";
import type { HostSpec } from "./spec.js";
import { StateFile } from "./state-file.js";
import { createFakeWorld, type FakeWorld } from "./world.js";

/** A saved cluster keeps its shape, but takes its faults from the inventory, so that they can be fixed. */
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

/** Counts the calls that reach the world. The returned function writes the counts to `path`. */
function countCalls(world: FakeWorld, path: string): () => void {
  const calls = { api: 0, host: 0, admin: 0 };
  world.intercept = ({ target, phase }): undefined => {
    if (phase === "before") calls[target]++;
  };
  function write(): void {
    try {
      writeFileSync(path, `${JSON.stringify({ apiRequests: calls.api, hostCalls: calls.host })}\n`);
    } catch (error) {
      throw new InputError(`${path}: the fake's counts cannot be written: ${messageOf(error)}`, {
        fix: "Set fake_stats to a file in a folder that exists.",
      });
    }
  }
  write();
  return write;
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
  const writeCounts = spec.statsFile ? countCalls(world, spec.statsFile) : undefined;
  const session = world.open();
  return {
    host: (host) => session.host(host),
    clock: session.clock,
    admin: session.admin,
    async close(): Promise<void> {
      await session.close();
      flush?.();
      writeCounts?.();
    },
  };
}
