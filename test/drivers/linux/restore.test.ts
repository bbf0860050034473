import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { isLinux, sandbox } from "./support.js";

describe.runIf(isLinux)("a restore on a host", () => {
  const staged = { "/etcd/member/snap/db": "old", "/etcd/kuberoll-restore/data/member/snap/db": "new" };

  test("keeps the snapshot from other users", async () => {
    const { host, root } = sandbox();
    const sha256 = createHash("sha256").update("data").digest("hex");
    await host.receiveSnapshot?.(`${root}/etcd`, Readable.from(["data"]), sha256);
    const paths = ["", "/kuberoll-restore", "/kuberoll-restore/snapshot.db"];
    expect(paths.map((path) => statSync(`${root}/etcd${path}`).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
  });

  test("overwrites no data, also if etcd has made some since a swap was cut short", async () => {
    const { host, root, read } = sandbox({ ...staged, "/etcd/aside/member/snap/db": "older" });
    await host.replaceEtcdData?.(`${root}/etcd`, `${root}/etcd/aside`);
    const places = ["member", "aside/member", "aside/member.~1~"];
    expect(places.map((place) => read(`/etcd/${place}/snap/db`))).toEqual(["new", "old", "older"]);
  });

  test("moves nothing while etcd holds its database", async () => {
    const { host, root } = sandbox(staged);
    const etcd = spawn("flock", [`${root}/etcd/member/snap/db`, "sh", "-c", "echo; cat"]);
    onTestFinished(() => void etcd.stdin.end());
    await once(etcd.stdout, "data");
    await expect(host.replaceEtcdData?.(`${root}/etcd`, `${root}/etcd/aside`)).rejects.toMatchObject({
      details: ["etcd still has its data open"],
    });
    expect(readdirSync(`${root}/etcd`).sort()).toEqual(["kuberoll-restore", "member"]);
  });
});
