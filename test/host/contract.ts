import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { restoreFolder } from "../../src/host/etcd.js";
import type { Host, JobStatus, LockRecord } from "../../src/host/types.js";
import type { WatchEvent } from "../../src/kube/types.js";
import { seriesOf } from "../../src/util/version.js";

export interface ContractHosts {
  controlPlane: Host;
  worker: Host;
  /** False for hosts that never parse shell: the cases that need a script's effects are skipped. */
  runsShell: boolean;
  close?(): Promise<void>;
}

const SOURCE = { kind: "download", mirror: "https://dl.k8s.io" } as const;
const FOLDER = "/var/tmp/kuberoll-contract";

/**
 * What every Host must do, fake or real. It upgrades and restarts nothing, but it takes the control plane's lock
 * and leaves it released, so no run may be under way.
 */
export function hostContract(title: string, open: () => Promise<ContractHosts>): void {
  describe(title, () => {
    let hosts: ContractHosts;
    let controlPlane: Host;
    let worker: Host;

    beforeAll(async () => {
      hosts = await open();
      ({ controlPlane, worker } = hosts);
    });
    afterAll(() => hosts?.close?.());

    const nodeOf = async (host: Host) => {
      const { node } = await host.facts();
      if (!node?.versions.kubelet) throw new Error(`${host.name} has no kubelet`);
      return { ...node, version: node.versions.kubelet };
    };

    const shell = async (script: string, rest = {}): Promise<JobStatus> => {
      await worker.startJob("contract", { kind: "shell", script, environment: {}, ...rest });
      const status = await worker.jobStatus("contract", 60_000);
      await worker.removeJob("contract");
      return status;
    };

    describe("facts", () => {
      test("tell a control plane from a worker of the same cluster", async () => {
        const [first, second] = [await nodeOf(controlPlane), await nodeOf(worker)];
        expect([first.isControlPlane, second.isControlPlane]).toEqual([true, false]);
        expect(first.clusterId).toBeTruthy();
        expect(second.clusterId).toBe(first.clusterId);
        expect(first.manifests.map(({ path }) => path)).toContain("/etc/kubernetes/manifests/kube-apiserver.yaml");
        expect(first.certificates).toContainEqual(expect.objectContaining({ name: "ca", isAuthority: true }));
        expect(first.certificates).toContainEqual(expect.objectContaining({ name: "admin.conf", isAuthority: false }));
        expect(second.certificates.map(({ name }) => name)).toContain("kubelet-client");
      });

      test("agree with the Node", async () => {
        const { bootId, node } = await worker.facts();
        const { body } = await controlPlane.apiGet(`/api/v1/nodes/${node?.name}`);
        const nodeInfo = { bootID: bootId, kubeletVersion: `v${node?.kubelet.runningVersion}` };
        expect(body).toMatchObject({ status: { nodeInfo } });
        expect(node?.kubelet.active).toBe(true);
        expect(node?.kubelet.config?.content).toContain("KubeletConfiguration");
      });

      test("tell who a node is and what it runs at a glance too", async () => {
        const { name, clusterId, isControlPlane, manifests, kubelet } = await nodeOf(controlPlane);
        const { node } = await controlPlane.facts({ glance: true });
        expect(node).toMatchObject({ name, clusterId, isControlPlane, manifests });
        expect(node?.kubelet).toMatchObject({ active: true, args: kubelet.args, unitFiles: kubelet.unitFiles });
      });

      test("agree with the quick list of packages", async () => {
        const { versions, install } = await nodeOf(worker);
        const { held, interrupted } = install;
        expect(versions.kubelet).toMatch(/^1\.\d+\.\d+$/);
        expect(await worker.installedPackages()).toEqual({ versions, install: { held, interrupted } });
      });

      test("hold no private key", async () => {
        expect(JSON.stringify(await controlPlane.facts())).not.toMatch(/PRIVATE KEY|client-key-data/);
      });

      test("come with the running static containers", async () => {
        const { name } = await nodeOf(controlPlane);
        const server = (await controlPlane.staticContainers()).find(({ pod }) => pod === "kube-apiserver");
        const { body } = await controlPlane.apiGet(`/api/v1/namespaces/kube-system/pods/kube-apiserver-${name}`);
        expect(server).toMatchObject({ namespace: "kube-system", name: "kube-apiserver" });
        expect(body).toMatchObject({ metadata: { annotations: { "kubernetes.io/config.hash": server?.podHash } } });
      });
    });

    describe("files", () => {
      test("are written, read, listed and removed, whatever their name and text", async () => {
        const path = `${FOLDER}/it's a $file`;
        const content = "naïve $(false) `text`\n\\n with no last newline";
        await worker.writeFile(path, content, { mode: "600" });
        expect(await worker.readFile(path)).toEqual({ path, content, mode: "600" });
        expect(await worker.readFolder(FOLDER)).toEqual([{ path, content, mode: "600" }]);
        expect(await worker.exists(path)).toBe(true);
        await worker.removeFile(path);
        await worker.removeFile(path);
        expect(await worker.exists(path)).toBe(false);
        if (hosts.runsShell) await shell(`rmdir ${FOLDER}`);
      });

      test("may be missing", async () => {
        expect(await worker.readFile(`${FOLDER}/none`)).toBeUndefined();
        expect(await worker.readFolder(`${FOLDER}/none`)).toEqual([]);
      });
    });

    describe("jobs", () => {
      test("are absent, then exited and listed, then forgotten", async () => {
        expect((await worker.jobStatus("contract-life")).state).toBe("absent");
        await worker.startJob("contract-life", { kind: "shell", script: "true", environment: {} });
        expect(await worker.jobStatus("contract-life", 60_000)).toMatchObject({ state: "exited", code: 0 });
        expect((await worker.facts()).jobs).toContainEqual({ id: "contract-life", running: false });
        await worker.removeJob("contract-life");
        expect((await worker.jobStatus("contract-life")).state).toBe("absent");
      });

      test("keep output and exit code, and get their environment and folder", async ({ skip }) => {
        skip(!hosts.runsShell);
        const rest = { environment: { WORD: "it's $HOME" }, directory: "/etc" };
        const status = await shell('echo "$WORD"; pwd >&2; exit 7', rest);
        expect(status).toEqual({ state: "exited", code: 7, stdout: "it's $HOME\n", stderr: "/etc\n" });
      });

      test("start once, and cannot be removed while they run", async ({ skip }) => {
        skip(!hosts.runsShell);
        const gate = "/var/tmp/kuberoll-contract-gate";
        const script = `echo once; until rm ${gate} 2>/dev/null; do sleep 0.05; done`;
        const start = () => worker.startJob("contract-once", { kind: "shell", script, environment: {} });
        await Promise.all([start(), start(), start()]);
        await worker.removeJob("contract-once");
        expect((await worker.jobStatus("contract-once", 200)).state).toBe("running");
        await worker.writeFile(gate, "");
        expect(await worker.jobStatus("contract-once", 60_000)).toMatchObject({ code: 0, stdout: "once\n" });
        await worker.removeJob("contract-once");
      });

      test("time out with code 124", async ({ skip }) => {
        skip(!hosts.runsShell);
        expect(await shell("sleep 50", { timeoutMs: 200 })).toMatchObject({ state: "exited", code: 124 });
      });

      test("are lost when killed", async ({ skip }) => {
        skip(!hosts.runsShell);
        expect((await shell('echo begun; kill -KILL "$PPID"')).state).toBe("lost");
      });
    });

    describe("the lock", () => {
      const record = (token: string, epoch: number): LockRecord => {
        return { format: 1, token, epoch, holder: "o'neil@laptop", command: "a \\ b", since: "2026", renewals: 0 };
      };
      const nextEpoch = async () => ((await controlPlane.readLock())?.record.epoch ?? 0) + 1;

      test("has one holder, who can renew and release it", async () => {
        const epoch = await nextEpoch();
        const claims = await Promise.all(["a", "b", "c"].map((token) => controlPlane.claimLock(record(token, epoch))));
        const [token = "", ...others] = new Set(claims.map((claim) => claim.record.token));
        expect(others).toEqual([]);

        expect((await controlPlane.claimLock(record("late", epoch + 1))).record).toEqual(record(token, epoch));
        const renewed = { ...record(token, epoch), renewals: 1 };
        expect(await controlPlane.claimLock(renewed)).toMatchObject({ record: renewed, released: false });
        await controlPlane.releaseLock("late");
        expect((await controlPlane.readLock())?.released).toBe(false);
        await controlPlane.releaseLock(token);
        expect(await controlPlane.claimLock(record("late", epoch))).toMatchObject({ record: renewed, released: true });
      });

      test("keeps an older epoch from writing the journal", async () => {
        const epoch = await nextEpoch();
        const before = await controlPlane.readJournal();
        await controlPlane.claimLock(record("writer", epoch));
        try {
          expect(await controlPlane.writeJournal(epoch, ['{"n":1}'], "replace")).toBe(true);
          expect(await controlPlane.writeJournal(epoch, ['{"n":2}', '{"n":3}'], "append")).toBe(true);
          expect(await controlPlane.writeJournal(epoch - 1, ['{"n":4}'], "append")).toBe(false);
          expect(await controlPlane.writeJournal(epoch - 1, [], "replace")).toBe(false);
          expect(await controlPlane.readJournal()).toEqual(['{"n":1}', '{"n":2}', '{"n":3}']);
        } finally {
          await controlPlane.writeJournal(epoch, before, "replace");
          await controlPlane.releaseLock("writer");
        }
      });

      test("does so for the history too, which is apart from the journal and outlasts tidying", async () => {
        const epoch = await nextEpoch();
        const [journal, before = []] = [await controlPlane.readJournal(), await controlPlane.readHistory?.()];
        await controlPlane.claimLock(record("historian", epoch));
        try {
          expect(await controlPlane.writeHistory?.(epoch, ['{"n":1}'], "replace")).toBe(true);
          expect(await controlPlane.writeHistory?.(epoch, ['{"n":"é"}'], "append")).toBe(true);
          expect(await controlPlane.writeHistory?.(epoch - 1, ['{"n":3}'], "append")).toBe(false);
          expect(await controlPlane.writeHistory?.(epoch - 1, [], "replace")).toBe(false);
          await controlPlane.tidy();
          expect(await controlPlane.readHistory?.()).toEqual(['{"n":1}', '{"n":"é"}']);
          expect(await controlPlane.readJournal()).toEqual(journal);
        } finally {
          await controlPlane.writeHistory?.(epoch, before, "replace");
          await controlPlane.releaseLock("historian");
        }
      });
    });

    describe("etcd", () => {
      test("is healthy", async () => {
        const { members, alarms } = await controlPlane.etcdHealth();
        expect(alarms).toEqual([]);
        expect(members.length).toBeGreaterThan(0);
        for (const member of members) expect(member).toMatchObject({ healthy: true, version: expect.any(String) });
      });

      test("gives a snapshot that ends in its checksum", async () => {
        const chunks: Uint8Array[] = [];
        for await (const chunk of controlPlane.etcdSnapshot()) chunks.push(chunk);
        const snapshot = Buffer.concat(chunks);
        expect(createHash("sha256").update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));
      });
    });

    describe("a restore, in a folder that no etcd uses,", () => {
      const dataDir = `${FOLDER}/etcd`;
      const folder = restoreFolder(dataDir);
      const sha256 = createHash("sha256").update("snapshot").digest("hex");
      const send = async (text: string) =>
        worker.receiveSnapshot?.(dataDir, Readable.from([Buffer.from(text)]), sha256);

      test("finds the free space of a folder that does not exist yet", async () => {
        expect(await worker.freeBytes?.(`${dataDir}/no/such`)).toBeGreaterThan(0);
      });

      test("keeps only the snapshot that was checked, privately, and until the host is tidied", async () => {
        await expect(send("snap")).rejects.toThrow("could not receive the snapshot");
        expect(await worker.readFolder(folder)).toEqual([]);
        await send("snapshot");
        expect(await worker.readFolder(folder)).toMatchObject([{ path: `${folder}/snapshot.db`, mode: "600" }]);
        await worker.tidy();
        expect(await worker.exists(folder)).toBe(false);
      });

      test("sets the present data aside, once", async () => {
        const files = [`${dataDir}/member/which`, `${dataDir}/aside/member/which`];
        await worker.writeFile(`${dataDir}/member/which`, "present");
        await worker.writeFile(`${folder}/data/member/which`, "restored");
        for (const _ of [1, 2]) await worker.replaceEtcdData?.(dataDir, `${dataDir}/aside`);
        const found = await Promise.all(files.map((path) => worker.readFile(path)));
        expect([found.map((file) => file?.content), await worker.exists(folder)]).toEqual([
          ["restored", "present"],
          false,
        ]);
        await shell(`rm -r ${dataDir}`);
      });
    });

    describe("the API", () => {
      test("answers in JSON or text, and with its refusals", async () => {
        expect(await controlPlane.apiGet("/readyz")).toEqual({ status: 200, body: "ok" });
        expect(await controlPlane.apiGet("/api/v1/nodes/none")).toMatchObject({ status: 404, body: { code: 404 } });
      });

      test("takes many requests at once", async () => {
        const replies = await Promise.all(Array.from({ length: 40 }, () => controlPlane.apiGet("/api/v1/nodes")));
        expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
      });

      test("shows a patch to a watch, which ends when aborted", async () => {
        const { name } = await nodeOf(worker);
        const annotate = (value: string | null) => {
          const body = { metadata: { annotations: { "kuberoll.io/contract": value } } };
          return controlPlane.apiRequest({ method: "PATCH", path: `/api/v1/nodes/${name}`, body });
        };
        const list = (await controlPlane.apiGet("/api/v1/nodes")).body as { metadata: { resourceVersion: string } };
        const stop = new AbortController();
        const events: WatchEvent[] = [];
        const onEvent = (event: WatchEvent) => {
          events.push(event);
          if (JSON.stringify(event).includes("kuberoll.io/contract")) stop.abort();
        };
        const path = `/api/v1/nodes?watch=true&resourceVersion=${list.metadata.resourceVersion}`;
        const watching = controlPlane.apiWatch(path, onEvent, stop.signal);
        expect((await annotate("seen")).status).toBe(200);
        await watching;
        await annotate(null);
        expect(events.at(-1)).toMatchObject({ type: "MODIFIED", object: { metadata: { name } } });
      });
    });

    describe("releases", () => {
      test("include the one that is installed", async () => {
        const { version } = await nodeOf(worker);
        expect((await worker.findRelease(version, SOURCE)).versions).toContain(version);
        const { versions } = await worker.findRelease(seriesOf(version), SOURCE);
        expect(new Set(versions.map(seriesOf))).toEqual(new Set([seriesOf(version)]));
      });

      test("are none for a minor that does not exist", async () => {
        expect((await worker.findRelease("1.99", SOURCE)).versions).toEqual([]);
      });
    });
  });
}
