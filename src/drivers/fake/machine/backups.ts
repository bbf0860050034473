import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { CHECKSUM_BYTES, DAMAGE, type SnapshotContent, type SnapshotFile } from "../../../host/etcd.js";
import type { KubeObject } from "../../../kube/types.js";
import { oldest, plainVersion, seriesOf } from "../../../util/version.js";
import { KINDS, type Kind } from "../api/store.js";
import { clusterConfiguration } from "../cluster/addons.js";
import { componentOf, etcdMembers } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { CLUSTER_ID } from "./facts.js";
import { pathsUnder } from "./files.js";
import { versionIn } from "./static-pods.js";

const BLOCK = 512;

/** The fake's controllers make these anew, which keeps the snapshot of a large cluster small. */
const LEFT_OUT: readonly Kind[] = ["pods", "leases", "events", "attachments"];

/** The fake's snapshot is this as gzipped JSON, with etcd's checksum after it. */
export interface SavedEtcd {
  content: Omit<SnapshotContent, "bytes" | "sha256">;
  objects: Partial<Record<Kind, KubeObject[]>>;
}

export function sha256Of(data: Uint8Array): Buffer {
  return createHash("sha256").update(data).digest();
}

export function etcdSnapshot(model: Model): Buffer {
  const versionsOf = (name: string): string[] =>
    model.controlPlanes.flatMap((machine) => versionIn(componentOf(machine, name)?.content ?? "") ?? []);
  const etcdVersion = oldest(versionsOf("etcd"));
  const saved: SavedEtcd = {
    content: {
      revision: model.store.version,
      etcdVersion: etcdVersion && `${seriesOf(etcdVersion)}.0`,
      members: etcdMembers(model).map(({ nodeName, address }) => ({
        name: nodeName,
        peerUrls: [`https://${address}:2380`],
      })),
      clusterIds: [CLUSTER_ID],
      nodes: [...model.tables.nodes.items.keys()],
      takenAt: model.now,
      configuredVersion: plainVersion(clusterConfiguration(model)?.kubernetesVersion),
      apiServerVersions: [...new Set(versionsOf("kube-apiserver"))],
      encryptionKeys: [],
    },
    objects: Object.fromEntries(
      KINDS.filter((kind) => !LEFT_OUT.includes(kind)).map((kind) => [kind, model.store.table(kind).all()]),
    ),
  };
  const data = gzipSync(JSON.stringify(saved), { level: 1 });
  return Buffer.concat([data, sha256Of(data)]);
}

export function openSnapshot(file: Buffer): SavedEtcd {
  return JSON.parse(gunzipSync(file.subarray(0, -CHECKSUM_BYTES)).toString());
}

export function describeSnapshot(file: Buffer): SnapshotFile {
  if (file.length === 0) return { damage: DAMAGE.empty };
  if (!file.subarray(0, 2).equals(gzipSync("").subarray(0, 2))) return { damage: DAMAGE.foreignFormat };
  if (!sha256Of(file.subarray(0, -CHECKSUM_BYTES)).equals(file.subarray(-CHECKSUM_BYTES)))
    return { damage: DAMAGE.checksum };
  return { content: { ...openSnapshot(file).content, bytes: file.length, sha256: sha256Of(file).toString("hex") } };
}

function tarEntry(name: string, content: Buffer): Buffer {
  const entry = Buffer.alloc(BLOCK * (1 + Math.ceil(content.length / BLOCK)));
  const writeOctal = (value: number, offset: number, digits: number): number =>
    entry.write(value.toString(8).padStart(digits, "0"), offset);
  entry.write(name, 0, 100);
  writeOctal(0o600, 100, 7);
  writeOctal(content.length, 124, 11);
  // The checksum is taken with its own field blank; the 0 after it marks a regular file.
  entry.write(`${" ".repeat(8)}0`, 148);
  writeOctal(
    entry.reduce((sum, byte) => sum + byte, 0),
    148,
    7,
  );
  content.copy(entry, BLOCK);
  return entry;
}

export function configArchive(machine: Machine): Buffer {
  const paths = pathsUnder(machine, "/etc/kubernetes/").filter((path) => !path.startsWith("/etc/kubernetes/tmp/"));
  const entries = paths.map((path) =>
    tarEntry(path.slice("/etc/".length), Buffer.from(machine.files[path]?.content ?? "")),
  );
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]));
}
