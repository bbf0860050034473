import { createHash } from "node:crypto";
import { join } from "node:path";
import { escapeTemplate } from "../../ansible/jinja/escape.js";
import { CHECKSUM_BYTES } from "../../host/etcd.js";
import type { Host } from "../../host/types.js";
import { manifestOf } from "../../survey/components.js";
import { runEntry } from "../../survey/journal-entries.js";
import { controlPlanesOf } from "../../survey/members.js";
import { SECOND, stampOf } from "../../util/duration.js";
import { quote } from "../../util/shell.js";
import type { Backup, StepContext } from "../context.js";
import { requireTarget } from "../context.js";
import { awaitedEtcd } from "../gates/control-plane.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { needsKubeadm } from "./kubeadm-need.js";

export const HAS_SNAPSHOT = runEntry<true>("static-pod/snapshot");

const FILE_NAMES = { etcd: "etcd.db", config: "etc-kubernetes.tar.gz" };

/** Passes a snapshot through, and throws at its end unless its last bytes are the SHA-256 of the rest. */
async function* verifiedSnapshot(chunks: AsyncIterable<Uint8Array>, hostName: string): AsyncIterable<Uint8Array> {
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

function restoreCommand({ run }: StepContext, path: string): string {
  // -e splits its argument into words once more, and reads it as a template.
  const value = quote(path) === path ? path : JSON.stringify(escapeTemplate(path));
  return [`kuberoll run restore -e snapshot=${quote(value)}`, run.accessFlags].filter(Boolean).join(" ");
}

async function save(
  { admin, run, hostName, clock }: StepContext,
  kind: Backup["kind"],
  before: string | undefined,
  open: () => AsyncIterable<Uint8Array>,
): Promise<Backup> {
  const stamp = stampOf(clock.now());
  const words = [stamp, ...(before ? ["before", before] : []), hostName.replace(/[^\w.-]/g, "_"), FILE_NAMES[kind]];
  return run.persist(async () => {
    const hash = createHash("sha256");
    let bytes = 0;
    async function* measured(): AsyncIterable<Uint8Array> {
      for await (const chunk of open()) {
        hash.update(chunk);
        bytes += chunk.length;
        yield chunk;
      }
    }
    const path = await admin.saveFile(join(run.backupDir, words.join("-")), measured());
    return { kind, host: hostName, path, bytes, sha256: hash.digest("hex") };
  });
}

/** `before` goes in the file's name. A file for which `check` throws is not listed as a backup. */
export async function saveSnapshot(
  context: StepContext,
  source: Host,
  before: string | undefined,
  check?: (path: string) => Promise<void>,
): Promise<void> {
  const open = (): AsyncIterable<Uint8Array> => verifiedSnapshot(source.etcdSnapshot(), source.name);
  const backup = await save({ ...context, hostName: source.name }, "etcd", before, open);
  await check?.(backup.path);
  const isStacked = controlPlanesOf(context.survey).some(({ facts }) => manifestOf(facts?.node.manifests, "etcd"));
  await context.run.recordBackup({
    ...backup,
    ...(isStacked && { restoreCommand: restoreCommand(context, backup.path) }),
  });
  await context.journal.set(HAS_SNAPSHOT, true);
}

export async function saveConfiguration(context: StepContext, before: string | undefined): Promise<void> {
  await context.run.recordBackup(await save(context, "config", before, () => context.host.configArchive()));
}

export const backUp = defineStep<NoArgs>({
  name: "back_up",
  summary: "Back up etcd and /etc/kubernetes",
  phase: "backup",
  args: noArgs,
  role: "upgrade",
  effect: "prepares",
  typicalSeconds: () => 3,
  isNeeded: needsKubeadm,
  async apply(context) {
    const { host, hostName, survey, waitUntil } = context;
    const target = requireTarget(context);
    const first = controlPlanesOf(survey).find(
      (member) => member.selected && member.facts && needsKubeadm({ ...context, member }),
    );
    if (first === undefined || first.name === hostName) {
      await waitUntil(() => awaitedEtcd(host), {
        pollMs: SECOND,
        fix: "Fix etcd first: an upgrade restarts its members.",
      });
      await saveSnapshot(context, host, target);
    }
    await saveConfiguration(context, target);
    return { changed: true };
  },
});
