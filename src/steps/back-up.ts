import { createHash } from "node:crypto";
import { join } from "node:path";
import { awaitedEtcd } from "../gates/control-plane.js";
import type { Backup } from "../run/events.js";
import { controlPlanesOf } from "../survey/members.js";
import { SECOND } from "../util/duration.js";
import { needsKubeadm } from "./kubeadm-need.js";
import { type NoArgs, noArgs } from "./node-state.js";
import { defineStep, requireTarget, type StepContext, StepError } from "./step.js";

const CHECKSUM_BYTES = 32;

/** Passes a snapshot through, and throws at its end unless its last bytes are the SHA-256 of the rest. */
export async function* verifiedSnapshot(
  chunks: AsyncIterable<Uint8Array>,
  hostName: string,
): AsyncIterable<Uint8Array> {
  const hash = createHash("sha256");
  let tail = Buffer.alloc(0);
  let bytes = 0;
  for await (const chunk of chunks) {
    const held = Buffer.concat([tail, chunk]);
    hash.update(held.subarray(0, Math.max(0, held.length - CHECKSUM_BYTES)));
    tail = held.subarray(-CHECKSUM_BYTES);
    bytes += chunk.length;
    yield chunk;
  }
  if (bytes > CHECKSUM_BYTES && hash.digest().equals(tail)) return;
  throw new StepError(`${hostName}: etcd's snapshot does not match its checksum`, {
    fix: "Check etcd's health and that host's disk, then run the same command again.",
  });
}

async function save(
  { admin, run, hostName }: StepContext<NoArgs>,
  kind: Backup["kind"],
  path: string,
  open: () => AsyncIterable<Uint8Array>,
): Promise<void> {
  const backup = await run.persist(async () => {
    const hash = createHash("sha256");
    let bytes = 0;
    async function* measured(): AsyncIterable<Uint8Array> {
      for await (const chunk of open()) {
        hash.update(chunk);
        bytes += chunk.length;
        yield chunk;
      }
    }
    const savedAt = await admin.saveFile(path, measured());
    return { kind, host: hostName, path: savedAt, bytes, sha256: hash.digest("hex") };
  });
  await run.recordBackup(backup);
}

export const backUp = defineStep<NoArgs>({
  name: "back_up",
  summary: "Back up etcd and /etc/kubernetes",
  args: noArgs,
  role: "upgrade",
  typicalSeconds: () => 3,
  isNeeded: needsKubeadm,
  async apply(context) {
    const { host, hostName, survey, clock, run, waitUntil } = context;
    const stamp = new Date(clock.now()).toISOString().replace(/[-:]|\.\d+/g, "");
    const name = `${stamp}-before-${requireTarget(context)}-${hostName.replace(/[^\w.-]/g, "_")}`;
    const first = controlPlanesOf(survey).find(
      (member) => member.selected && member.facts && needsKubeadm({ ...context, member }),
    );
    if (first === undefined || first.name === hostName) {
      await waitUntil(() => awaitedEtcd(host), {
        pollMs: SECOND,
        fix: "Mend etcd first: an upgrade restarts its members.",
      });
      await save(context, "etcd", join(run.backupDir, `${name}-etcd.db`), () =>
        verifiedSnapshot(host.etcdSnapshot(), hostName),
      );
    }
    await save(context, "config", join(run.backupDir, `${name}-etc-kubernetes.tar.gz`), () => host.configArchive());
    return { changed: true };
  },
});
