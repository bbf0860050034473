import { existsSync, readdirSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { linuxHost } from "../../../src/drivers/linux/linux-host.js";
import type { LockRecord } from "../../../src/host/types.js";
import { isLinux, sandbox } from "./support.js";

const record = (token: string, epoch: number): LockRecord => {
  return { format: 1, token, epoch, holder: "a@b", command: "upgrade", since: "2026", renewals: 0 };
};
const lockFile = (ageMs: number) => `1 old held ${Date.now() - ageMs} ${JSON.stringify(record("old", 1))}\n`;

describe.runIf(isLinux)("what is kept on a host", () => {
  test("reading leaves nothing behind", async () => {
    const { host, root } = sandbox();
    expect(await host.readLock()).toBeUndefined();
    expect(await host.readJournal()).toEqual([]);
    expect((await host.jobStatus("none", 1000)).state).toBe("absent");
    expect(existsSync(`${root}/var`)).toBe(false);
  });

  test("one of many contenders gets the lock, in a private folder", async () => {
    const { host, root } = sandbox();
    const claims = await Promise.all(["a", "b", "c", "d e"].map((token) => host.claimLock(record(token, 1))));
    expect(new Set(claims.map((claim) => claim.record.token)).size).toBe(1);
    expect(statSync(`${root}/var/lib/kuberoll`).mode & 0o777).toBe(0o700);
  });

  test.each([
    ["has expired", 31_000],
    ["was renewed before the clock was set back", -3_600_000],
  ])("a lock that %s goes to a higher epoch only", async (_, ageMs) => {
    const { host } = sandbox({ "/var/lib/kuberoll/lock": lockFile(ageMs) });
    expect((await host.claimLock(record("new", 1))).record.token).toBe("old");
    expect((await host.claimLock(record("new", 2))).record.token).toBe("new");
    expect((await host.claimLock(record("old", 1))).record.token).toBe("new");
    expect(await host.writeJournal(1, ["late"], "append")).toBe(false);
  });

  test("the folder is private also when a file is the first thing in it", async () => {
    const { host, root } = sandbox();
    await host.writeFile("/var/lib/kuberoll/manifests/old.yaml", "text");
    expect(statSync(`${root}/var/lib/kuberoll`).mode & 0o777).toBe(0o700);
  });

  test("a lock that cannot be read says what to do", async () => {
    const { host } = sandbox({ "/var/lib/kuberoll/lock": "1 a held 1 {" });
    await expect(host.readLock()).rejects.toThrow("is not a lock that this kuberoll can read");
  });

  test("an append after a torn line starts a new one", async () => {
    const { host } = sandbox({ "/var/lib/kuberoll/journal": 'whole\n{"to' });
    await host.writeJournal(1, ["next"], "append");
    expect(await host.readJournal()).toEqual(["whole", '{"to', "next"]);
  });

  test("the history is private, apart from the journal, and closed to an older epoch", async () => {
    const { host, root } = sandbox({ "/var/lib/kuberoll/lock": lockFile(0) });
    expect(await host.readHistory?.()).toEqual([]);
    expect(await host.writeHistory?.(1, ["é"], "append")).toBe(true);
    expect(await host.writeHistory?.(0, [], "replace")).toBe(false);
    await host.writeJournal(1, ["end"], "replace");
    expect(await host.readHistory?.()).toEqual(["é"]);
    expect(statSync(`${root}/var/lib/kuberoll/history`).mode & 0o777).toBe(0o600);
  });

  test("a transfer that is cut short leaves the old file", async () => {
    const { remote, read, root } = sandbox({ "/etc/kubernetes/file": "old" });
    const exec = (script: string) => remote.transport.exec(script, { stdin: "ne" });
    const host = linuxHost({ ...remote, transport: { ...remote.transport, exec } });
    await expect(host.writeFile("/etc/kubernetes/file", "new")).rejects.toMatchObject({
      details: ["the transfer was cut short"],
    });
    expect(read("/etc/kubernetes/file")).toBe("old");
    expect(readdirSync(`${root}/etc/kubernetes`)).toEqual(["file"]);
  });

  test("a job that began and left no exit code is lost, and shows no mirror's password", async () => {
    const job = "/var/lib/kuberoll/jobs/stage";
    const { host, write } = sandbox({ [`${job}/started`]: "", [`${job}/stdout`]: "Get https://me:pw@mirror/x" });
    expect(await host.jobStatus("stage")).toEqual({ state: "lost", stdout: "Get https://mirror/x", stderr: "" });
    write(`${job}/format`, "2\n");
    await expect(host.jobStatus("stage")).rejects.toThrow("started by a newer kuberoll");
  });
});
