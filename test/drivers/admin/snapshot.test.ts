import { execFileSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readSnapshot } from "../../../src/drivers/admin/snapshot.js";
import { clusterIdOf } from "../../../src/drivers/cluster-id.js";
import { DAMAGE } from "../../../src/host/etcd.js";
import { InputError } from "../../../src/util/errors.js";

/** These databases are built here. test/lab/restore.sh reads those of a real etcd. */

const PAGE = 4096;
type Bytes = string | Buffer;
type Entry = [key: Bytes, value: Bytes];

const folder = mkdtempSync(join(tmpdir(), "kuberoll-snapshot-"));
afterAll(() => rmSync(folder, { recursive: true }));
const makeCa = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ca -keyout ca.key";
const CA = execFileSync("openssl", makeCa.split(" "), { cwd: folder, stdio: "pipe", encoding: "utf8" });

const concat = (...parts: Bytes[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const varint = (n: number): number[] => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (number: number, value: Bytes | number) =>
  typeof value === "number"
    ? Buffer.from([number * 8, ...varint(value)])
    : concat(Buffer.from([number * 8 + 2, ...varint(Buffer.byteLength(value))]), value);

function page(id: number, kind: number, elements: Buffer[], rest: Bytes = "") {
  const body = concat(Buffer.alloc(16), ...elements, rest);
  body.writeUInt32LE(id, 0);
  body.writeUInt16LE(kind, 8);
  body.writeUInt16LE(elements.length, 10);
  body.writeUInt32LE(Math.ceil(body.length / PAGE) - 1, 12);
  return body;
}

function leaf(id: number, entries: Entry[]) {
  let offset = 16 * entries.length;
  const elements = entries.map(([key, value], at) => {
    const element = Buffer.from(new Uint32Array([0, offset - 16 * at, key.length, Buffer.byteLength(value)]).buffer);
    offset += key.length + Buffer.byteLength(value);
    return element;
  });
  return page(id, 2, elements, concat(...entries.flat()));
}

/** Each write has a leaf of its own, below one branch. An undefined value is a deletion. */
function snapshotOf(writes: [string, Bytes | undefined][], spoil = (_: Buffer) => {}) {
  const pages: Buffer[] = [Buffer.alloc(2 * PAGE)];
  function add(make: (id: number) => Buffer) {
    const id = Buffer.concat(pages).length / PAGE;
    const body = make(id);
    pages.push(Buffer.concat([body], Math.ceil(body.length / PAGE) * PAGE));
    return id;
  }
  const children = writes.map(([key, value], at) => {
    const revision = Buffer.alloc(value === undefined ? 18 : 17);
    revision.writeUInt32BE(at + 1, 4);
    const record = concat(field(1, key), field(2, 300), field(5, value ?? ""));
    return Buffer.from(new Uint32Array([0, 0, add((id) => leaf(id, [[revision, record]])), 0]).buffer);
  });
  add((id) => leaf(id, [["freed", field(1, "/registry/minions/on-a-free-page")]]));
  const bucket = (root: number, inline: Bytes = "") =>
    concat(Buffer.from(new Uint32Array([root, 0, 0, 0]).buffer), inline);
  const members: Entry[] = [
    ["a", '{"name":"cp1","peerURLs":["https://192.0.2.1:2380"]}'],
    ["b", '{"peerURLs":["https://192.0.2.2:2380"]}'],
    ["c", '{"peerURLs":["https://192.0.2.3:2380"]}'],
  ];
  const buckets: Entry[] = [
    ["cluster", bucket(0, leaf(0, [["clusterVersion", "3.5.0"]]))],
    ["key", bucket(add((id) => page(id, 1, children)))],
    ["members", bucket(0, leaf(0, members))],
  ];
  const root = add((id) => leaf(id, buckets));
  const data = Buffer.concat(pages);
  Buffer.from(new Uint32Array([0xed0cdaed, 2, PAGE, 0, root, 0, 0, 0, 0, 0, data.length / PAGE]).buffer).copy(data, 16);
  spoil(data);
  return concat(data, createHash("sha256").update(data).digest());
}

let files = 0;
function read(content: Bytes, prefix = "/registry") {
  const path = join(folder, `${++files}.db`);
  writeFileSync(path, content);
  return readSnapshot(path, prefix);
}

const lease = (seconds: number) =>
  concat(
    "k8s\0",
    field(1, "type"),
    field(2, concat(field(1, "meta"), field(2, concat(field(2, 40), field(4, field(1, seconds)))))),
  );

test("tells what the cluster last was", async () => {
  const file = snapshotOf([
    ["/registry/minions/cp1", "node"],
    ["/registry/minions/deleted", "node"],
    ["/registry/example.com/minions/custom", "no node"],
    ["/registry/configmaps/kube-system/kubeadm-config", "kubernetesVersion: v1.32.3\n"],
    ["/registry/configmaps/kube-system/kube-root-ca.crt", concat("k8s\0", "x".repeat(2 * PAGE), CA)],
    ["/registry/secrets/shop/a", "k8s:enc:aescbc:v1:old:data"],
    ["/registry/secrets/shop/a", "k8s:enc:aescbc:v1:new:data"],
    ["/registry/leases/kube-node-lease/cp1", lease(1_800_000_000)],
    ["/registry/leases/kube-system/kube-scheduler", lease(1_800_000_007)],
    ["/registry/pods/kube-system/kube-apiserver-cp1", "registry.k8s.io/kube-apiserver:v1.33.4\x1a"],
    ["/registry/pods/kube-system/etcd-cp2", "--initial-advertise-peer-urls=https://192.0.2.2:2380"],
    ["/registry/configmaps/kube-system/kubeadm-config", "kubernetesVersion: v1.33.4\n"],
    ["/registry/minions/deleted", undefined],
  ]);
  expect((await read(file)).content).toEqual({
    bytes: file.length,
    sha256: createHash("sha256").update(file).digest("hex"),
    revision: 13,
    etcdVersion: "3.5.0",
    members: ["cp1", "cp2", "192.0.2.3"].map((name, at) => ({ name, peerUrls: [`https://192.0.2.${at + 1}:2380`] })),
    clusterIds: [clusterIdOf(new X509Certificate(CA))],
    nodes: ["cp1"],
    takenAt: 1_800_000_007_000,
    configuredVersion: "1.33.4",
    apiServerVersions: ["1.33.4"],
    encryptionKeys: ["aescbc:new"],
  });
});

test("reads objects that are stored as JSON, and under another prefix", async () => {
  const file = snapshotOf([
    ["/own/configmaps/kube-system/kube-root-ca.crt", JSON.stringify({ data: { "ca.crt": CA } })],
    ["/own/leases/kube-node-lease/cp1", '{"spec":{"renewTime":"2026-01-05T09:00:00.000000Z"}}'],
    ["/registry/minions/of-another-cluster", "node"],
  ]);
  expect((await read(file, "/own/")).content).toMatchObject({
    clusterIds: [expect.any(String)],
    takenAt: Date.UTC(2026, 0, 5, 9),
    nodes: [],
  });
});

const whole = snapshotOf([["/registry/minions/cp1", "node"]]);
test.each([
  [DAMAGE.empty, ""],
  [DAMAGE.foreignFormat, "apiVersion: v1\n".repeat(100)],
  [DAMAGE.short, whole.subarray(0, 3 * PAGE + 32)],
  [DAMAGE.unsigned, whole.subarray(0, -32)],
  [DAMAGE.checksum, Buffer.from(whole).fill(1, 3 * PAGE - 1, 3 * PAGE)],
  ["is a broken database: page 2 is damaged", snapshotOf([["a", "b"]], (data) => data.fill(0, 2 * PAGE, 3 * PAGE))],
])("says of a file that it %s", async (damage, content) => {
  expect(await read(content)).toEqual({ damage });
});

test("refuses a folder and a missing file as bad input", async () => {
  await expect(readSnapshot(folder, "/registry")).rejects.toThrow("it is a folder");
  await expect(readSnapshot(join(folder, "none"), "/registry")).rejects.toThrow(InputError);
});
