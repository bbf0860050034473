import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { hasControlPlaneRole, isReady, keyOf, kubeletVersionOf } from "../../src/kube/objects.js";
import type { Node, Pod } from "../../src/kube/types.js";
import { jsonLines } from "./command.js";
import { LAB } from "./lab.js";

const RECONNECT_MS = 500;
/** After a reconnection a replacement may be listed just before the pod that it replaces. */
const DISORDER_MS = 1000;

export interface Sighting {
  at: number;
  type: string;
  object: Node | Pod;
}

export interface Movements {
  /** From the first worker's cordon to the command's end. Absent if no cordon was seen. */
  workerSeconds?: number;
  evictions: number;
  /** Replacements of evicted pods that were evicted in turn. */
  evictedTwice: string[];
  /** Those of them that were placed while an upgraded worker had room. */
  avoidable: string[];
}

/** Watches nodes and pods through kubectl, across API restarts, until the returned function is called. */
export function observe(file: string): () => Promise<Sighting[]> {
  const sightings: Sighting[] = [];
  const groups = new Set<number>();
  let isOver = false;

  async function follow(collection: string): Promise<void> {
    while (!isOver) {
      // A process group of its own, because the lab's script would leave kubectl behind.
      const child = spawn(LAB, ["run", "kubectl", "get", "--raw", `/api/v1/${collection}?watch=true`], {
        detached: true,
        stdio: ["ignore", "pipe", "ignore"],
      });
      if (child.pid) groups.add(child.pid);
      createInterface(child.stdout).on("line", (line) => {
        for (const event of jsonLines<Omit<Sighting, "at">>(line)) {
          const sighting = { at: Date.now(), ...event };
          sightings.push(sighting);
          appendFileSync(file, `${JSON.stringify(sighting)}\n`);
        }
      });
      await once(child, "close");
      if (child.pid) groups.delete(child.pid);
      if (!isOver) await sleep(RECONNECT_MS);
    }
  }

  function stop(): void {
    isOver = true;
    for (const group of groups) {
      try {
        process.kill(-group);
      } catch {
        // It has just ended by itself.
      }
    }
  }

  process.once("exit", stop);
  const watches = Promise.all([follow("nodes"), follow("pods")]);
  return async () => {
    stop();
    await watches;
    return sightings;
  };
}

export function movementsOf(sightings: readonly Sighting[], target: string, endedAt: number): Movements {
  const workers = new Map<string, Node>();
  const homes = new Map<string, string>();
  const placed = new Map<string, { at: number; hadRoom: boolean }>();
  const evicted = new Map<string, Pod>();
  const firstEviction = new Map<string | undefined, number>();
  const ownerOf = (pod: Pod): string | undefined => pod.metadata.ownerReferences?.[0]?.name;
  // The lab's pods request no CPU or memory to speak of, so room is a free pod slot.
  const hasRoom = (node: Node): boolean =>
    kubeletVersionOf(node) === target &&
    isReady(node) &&
    !node.spec.unschedulable &&
    [...homes.values()].filter((name) => name === node.metadata.name).length < Number(node.status.allocatable?.pods);
  let cordonedAt: number | undefined;

  for (const { at, type, object } of sightings) {
    if (object.kind === "Node" && !hasControlPlaneRole(object as Node)) {
      workers.set(object.metadata.name, object as Node);
      if ((object as Node).spec.unschedulable) cordonedAt ??= at;
    }
    if (object.kind !== "Pod") continue;
    const pod = object as Pod;
    const uid = pod.metadata.uid ?? "";
    if (!pod.spec.nodeName) continue;
    if (!placed.has(uid)) placed.set(uid, { at, hadRoom: [...workers.values()].some(hasRoom) });
    if (type === "DELETED") homes.delete(uid);
    else homes.set(uid, pod.spec.nodeName);
    if (!pod.status.conditions?.some(({ reason }) => reason === "EvictionByEvictionAPI")) continue;
    evicted.set(uid, pod);
    if (!firstEviction.has(ownerOf(pod))) firstEviction.set(ownerOf(pod), at);
  }

  const twice = [...evicted].filter(
    ([uid, pod]) => (placed.get(uid)?.at ?? 0) >= (firstEviction.get(ownerOf(pod)) ?? 0) - DISORDER_MS,
  );
  return {
    workerSeconds: cordonedAt === undefined ? undefined : (endedAt - cordonedAt) / 1000,
    evictions: evicted.size,
    evictedTwice: twice.map(([, pod]) => keyOf(pod)),
    avoidable: twice.filter(([uid]) => placed.get(uid)?.hadRoom).map(([, pod]) => keyOf(pod)),
  };
}
