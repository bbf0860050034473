import { createHash, X509Certificate } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { CHECKSUM_BYTES, DAMAGE, type SnapshotContent, type SnapshotFile } from "../../host/etcd.js";
import { InputError, messageOf } from "../../util/errors.js";
import { clusterIdOf } from "../cluster-id.js";
import { Bolt } from "./bolt.js";
import { bytesAt, fieldAt } from "./protobuf.js";

/** etcd's keys are revisions of 17 bytes. One more marks a deletion. */
const REVISION_BYTES = 17;
const PROTOBUF = "k8s\0";
const CA_HOLDERS = /^configmaps\/kube-system\/(kube-root-ca\.crt|extension-apiserver-authentication)$/;
const OF_INTEREST = /^(minions\/|leases\/|configmaps\/kube-system\/|pods\/kube-system\/(kube-apiserver|etcd)-)/;

/** A plan asks once for each member, and may be made twice. */
let latest: { identity: string; file: Promise<SnapshotFile> } | undefined;

export async function readSnapshot(path: string, prefix: string): Promise<SnapshotFile> {
  let handle: FileHandle | undefined;
  try {
    handle = await open(path);
    const stats = await handle.stat();
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? "it is a folder" : "it is not a regular file");
    const identity = JSON.stringify([stats.dev, stats.ino, stats.size, stats.ctimeMs, prefix]);
    if (latest?.identity !== identity) latest = { identity, file: examine(handle, stats.size, prefix) };
    return await latest.file;
  } catch (cause) {
    throw new InputError(`${path}: cannot be read: ${messageOf(cause)}`, { cause });
  } finally {
    await handle?.close();
  }
}

async function examine(handle: FileHandle, bytes: number, prefix: string): Promise<SnapshotFile> {
  async function readAt(offset: number, length: number): Promise<Buffer> {
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  }
  if (bytes === 0) return { damage: DAMAGE.empty };
  const database = await Bolt.open(readAt);
  if (!database) return { damage: DAMAGE.foreignFormat };
  if (bytes < database.bytes) return { damage: DAMAGE.short };
  // This is how etcd's own tools tell.
  if (bytes % 512 !== CHECKSUM_BYTES) return { damage: DAMAGE.unsigned };

  const hash = createHash("sha256");
  const end = bytes - CHECKSUM_BYTES;
  for await (const chunk of handle.createReadStream({ start: 0, end: end - 1, autoClose: false })) hash.update(chunk);
  const checksum = await readAt(end, CHECKSUM_BYTES);
  if (!hash.copy().digest().equals(checksum)) return { damage: DAMAGE.checksum };
  try {
    return { content: { bytes, sha256: hash.update(checksum).digest("hex"), ...(await contentOf(database, prefix)) } };
  } catch (error) {
    return { damage: `is a broken database: ${messageOf(error)}` };
  }
}

async function contentOf(database: Bolt, prefix: string): Promise<Omit<SnapshotContent, "bytes" | "sha256">> {
  const root = `${prefix.replace(/\/$/, "")}/`;
  const members: SnapshotContent["members"] = [];
  const objects = new Map<string, Buffer>();
  const encryptedWith = new Map<string, string>();
  let revision = 0;
  let etcdVersion: string | undefined;

  // Revisions come oldest first, so each object ends as it last was.
  function replay(key: Buffer, record: Buffer): void {
    revision = Number(key.readBigUInt64BE(0));
    const path = bytesAt(record, 1).toString();
    if (!path.startsWith(root)) return;
    const name = path.slice(root.length);
    objects.delete(name);
    encryptedWith.delete(name);
    if (key.length > REVISION_BYTES) return;
    const value = bytesAt(record, 5);
    const [, provider, keyName] = value.toString("latin1", 0, 256).match(/^k8s:enc:(\w+):v\d+:([^:]+):/) ?? [];
    if (provider) encryptedWith.set(name, `${provider}:${keyName}`);
    if (OF_INTEREST.test(name)) objects.set(name, value);
  }
  await database.visit((bucket, [key, value]) => {
    if (bucket === "key") replay(key, value);
    if (bucket === "cluster" && key.toString() === "clusterVersion") etcdVersion = value.toString();
    if (bucket !== "members") return;
    const { name = "", peerURLs = [] } = JSON.parse(value.toString());
    members.push({ name, peerUrls: peerURLs });
  });

  const valuesOf = (form: RegExp): Buffer[] =>
    [...objects].flatMap(([name, value]) => (form.test(name) ? [value] : []));
  const found = (form: RegExp, wanted: RegExp): string[] =>
    valuesOf(form).flatMap((value) => value.toString("latin1").match(wanted)?.[1] ?? []);
  const renewals = valuesOf(/^leases\/(kube-node-lease|kube-system)\//).flatMap((lease) => renewalOf(lease) ?? []);
  // etcd stores no name for a member that joined later, but its mirror pod is named for its Node.
  const nodeAt = (url: string): string | undefined =>
    [...objects]
      .find(([, pod]) => pod.includes(`--initial-advertise-peer-urls=${url}`))?.[0]
      .match(/^pods\/kube-system\/etcd-(.+)/)?.[1];
  return {
    revision,
    etcdVersion,
    members: members.map(({ name, peerUrls, peerUrls: [url = ""] }) => ({
      name: name || (nodeAt(url) ?? new URL(url).hostname),
      peerUrls,
    })),
    clusterIds: [...new Set(valuesOf(CA_HOLDERS).flatMap(clusterIdsIn))],
    nodes: [...objects.keys()].flatMap((name) => name.match(/^minions\/(.+)/)?.[1] ?? []).sort(),
    takenAt: renewals.length > 0 ? Math.max(...renewals) : undefined,
    configuredVersion: found(/\/kubeadm-config$/, /kubernetesVersion: \W*v?(\d+\.\d+\.\d+)/)[0],
    apiServerVersions: [...new Set(found(/^pods\//, /kube-apiserver(?:-\w+)?:v(\d+\.\d+\.\d+)/))],
    encryptionKeys: [...new Set(encryptedWith.values())],
  };
}

/** An API server stores protobuf, or JSON if it is told to. */
function renewalOf(lease: Buffer): number | undefined {
  if (lease.toString("latin1", 0, PROTOBUF.length) !== PROTOBUF)
    return Date.parse(lease.toString().match(/"renewTime":"([^"]+)"/)?.[1] ?? "") || undefined;
  // The envelope's object, its spec, renewTime, and that time's seconds.
  const seconds = fieldAt(lease.subarray(PROTOBUF.length), 2, 2, 4, 1);
  return typeof seconds === "number" ? seconds * 1000 : undefined;
}

function clusterIdsIn(configMap: Buffer): string[] {
  const text = configMap.toString("latin1").replaceAll("\\n", "\n");
  const pems = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return pems.map((pem) => clusterIdOf(new X509Certificate(pem)));
}
