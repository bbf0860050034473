import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync } from "node:fs";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import { linuxHost } from "../../../src/drivers/linux/linux-host.js";
import { upgradeArguments } from "../../../src/host/job-arguments.js";
import type { Host, Job, KubeadmChoices } from "../../../src/host/types.js";
import { isLinux, sandbox } from "./support.js";

const version = "1.33.4";
const source = { kind: "download", mirror: "https://mirror.example" } as const;
const clusterConfiguration = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";
const choices: KubeadmChoices = {
  patchesDir: "/etc/kubernetes/patches",
  skipPhases: ["addon/coredns"],
  ignorePreflightErrors: ["CoreDNSMigration"],
  upgradeEtcd: false,
  proxyEnvironment: { HTTPS_PROXY: "http://proxy.example:3128" },
};

const JOBS: Job[] = [
  { kind: "stage", version, source },
  { kind: "pull-images", version, clusterConfiguration, skip: ["coredns"] },
  { kind: "install", version, packages: ["kubelet", "kubectl"], hold: ["kubeadm", "kubelet"] },
  { kind: "repair-packages", hold: ["kubelet"] },
  { kind: "kubeadm-upgrade", action: "apply", version, ...choices },
  { kind: "kubeadm-preflight", version, ...choices },
  { kind: "restore-kubelet", version: "1.32.3", hold: ["kubelet"] },
  { kind: "patch-os" },
  { kind: "renew-certificates" },
  { kind: "shell", script: "echo 'hello'", environment: { NAME: "it's" }, directory: "/srv", timeoutMs: 1500 },
];

const lock = { format: 1, token: "t", epoch: 2, holder: "a@b", command: "upgrade", since: "", renewals: 0 } as const;

const CALLS: Record<string, (host: Host) => Promise<unknown>> = {
  facts: (host) => host.facts(),
  "installed-packages": (host) => host.installedPackages(),
  "read-file": (host) => host.readFile("/etc/a file"),
  "read-folder": (host) => host.readFolder("/etc/folder"),
  exists: (host) => host.exists("/etc/a file"),
  "write-file": (host) => host.writeFile("/etc/a file", "text", { mode: "600", owner: "root" }),
  "remove-file": (host) => host.removeFile("/etc/a file"),
  "push-binary": (host) => host.pushBinary(version, "kubelet", Readable.from([])),
  "prune-etcd-copies": async (host) => host.pruneEtcdCopies?.(),
  "restore-manifest": (host) => host.restoreManifest("/etc/kubernetes/tmp/backup/etcd.yaml"),
  "free-bytes": async (host) => host.freeBytes?.("/var/lib/etcd"),
  "receive-snapshot": async (host) => host.receiveSnapshot?.("/var/lib/etcd", Readable.from([]), "0"),
  "replace-etcd-data": async (host) => host.replaceEtcdData?.("/var/lib/etcd", "/var/lib/etcd/aside"),
  "config-archive": (host) => Readable.from(host.configArchive()).toArray(),
  "find-release": (host) => host.findRelease("1.33", source),
  "find-updates": (host) => host.findUpdates({}),
  "find-images": (host) => host.findImages(["registry.example/pause:3.10", "nginx"]),
  "render-manifests": (host) =>
    host.renderManifests({
      clusterConfiguration,
      initConfiguration: "kind: InitConfiguration",
      patches: [{ path: "etcd.yaml", content: "spec: {}" }],
      proxyEnvironment: {},
    }),
  "ask-kubelet": (host) =>
    host.askKubelet(version, { args: ["--node-labels=a=it's"], config: "kind: KubeletConfiguration" }),
  "start-job": (host) => host.startJob("example", { kind: "patch-os" }),
  "job-status": (host) => host.jobStatus("example", 5000),
  "remove-job": (host) => host.removeJob("example"),
  tidy: (host) => host.tidy(),
  "static-containers": (host) => host.staticContainers(),
  "signal-container": (host) => host.signalContainer("a".repeat(64)),
  "stop-container": (host) => host.stopContainer("a".repeat(64)),
  "static-pod-log": (host) => host.staticPodLog("etcd", 20),
  "kubelet-log": (host) => host.kubeletLog(20),
  "save-kubelet": (host) => host.saveKubelet("1.32.3"),
  "restart-kubelet": (host) => host.restartKubelet(),
  "request-kubelet-certificate": (host) => host.requestKubeletCertificate("w1"),
  "sign-kubelet-certificate": (host) => host.signKubeletCertificate("REQUEST"),
  "install-kubelet-certificate": (host) => host.installKubeletCertificate("CERTIFICATE"),
  "service-state": (host) => host.serviceState("chrony"),
  "control-service": (host) => host.controlService("chrony", "enable"),
  reboot: (host) => host.reboot("boot-id"),
  http: (host) => host.http({ url: "https://a.example", body: "{}", verifyCertificate: true, timeoutMs: 3000 }),
  "read-lock": (host) => host.readLock(),
  "claim-lock": (host) => host.claimLock(lock).catch(() => undefined),
  "release-lock": (host) => host.releaseLock("t"),
  "read-journal": (host) => host.readJournal(),
  "append-journal": (host) => host.writeJournal(2, ["{}"], "append"),
  "read-history": async (host) => host.readHistory?.(),
  "append-history": async (host) => host.writeHistory?.(2, ["{}"], "append"),
  "replace-journal": (host) => host.writeJournal(2, ["{}"], "replace"),
};

async function scriptOf(call: (host: Host) => Promise<unknown>) {
  const scripts: string[] = [];
  const exec = async (script: string) => {
    scripts.push(script);
    return { code: 0, stdout: "", stderr: "" };
  };
  const unused = () => Promise.reject(new Error("not used"));
  await call(linuxHost({ name: "w1", transport: { exec, openStream: unused, close: unused } }));
  return scripts.join("\n\n# In a second call:\n");
}

const scripts: [string, string][] = [
  ...JOBS.map((job): [string, string] => [`job-${job.kind}`, jobScript(job)]),
  ...(await Promise.all(
    Object.entries(CALLS).map(async ([name, call]): Promise<[string, string]> => [name, await scriptOf(call)]),
  )),
];

test.each(scripts)("%s is sh, and needs no file of kuberoll's on the host", (_, script) => {
  expect(spawnSync("/bin/sh", ["-n"], { input: script, encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
  expect(script).not.toMatch(/^\s*\. /m);
});

test.runIf(isLinux)("a value that looks like shell stays text, and no program's arguments hold a secret", async () => {
  const odd = `a 'b' "c" $(touch "$ROOT/ran") \`touch "$ROOT/ran"\` * \\ ;`;
  const { host, remote, root, read } = sandbox({
    "/bin/env": 'echo "$@" >>"$ROOT/arguments"; exec /usr/bin/env "$@"',
    [`/var/lib/kuberoll/stage/${version}/ready`]: "",
    "/bin/kubeadm": 'printf "%s\\n" "$HTTPS_PROXY" "$@"',
  });
  copyFileSync(`${root}/bin/kubeadm`, `${root}/var/lib/kuberoll/stage/${version}/kubeadm`);
  const name = odd.replaceAll("/", "");
  await host.writeFile(`/etc/kubernetes/${name}`, odd);
  expect(await host.readFolder("/etc/kubernetes")).toMatchObject([{ path: `/etc/kubernetes/${name}`, content: odd }]);
  expect((await host.claimLock({ ...lock, token: odd, holder: odd })).record).toMatchObject({ holder: odd });

  const proxyEnvironment = { HTTPS_PROXY: `secret ${odd}` };
  const job = jobScript({
    kind: "kubeadm-upgrade",
    action: "node",
    version,
    ...choices,
    patchesDir: odd,
    proxyEnvironment,
  });
  const { stdout } = await remote.transport.exec(`set -- ${root}\n${job}`);
  expect(stdout.split("\n")).toEqual(expect.arrayContaining([`secret ${odd}`, `--patches=${odd}`]));
  expect(read("/arguments")).not.toContain("secret");
  expect(existsSync(`${root}/ran`)).toBe(false);
});

test.runIf(isLinux)("a job's record of format 1 is read and removed, whichever version wrote it", async () => {
  const record = { format: "1\n", kind: "install\n", unit: "a.service\n", started: "", stdout: "done\n", code: "3\n" };
  const { host } = sandbox(
    Object.fromEntries(Object.entries(record).map(([name, text]) => [`/var/lib/kuberoll/jobs/a/${name}`, text])),
  );
  expect(await host.jobStatus("a")).toEqual({ state: "exited", code: 3, stdout: "done\n", stderr: "" });
  await host.removeJob("a");
  expect((await host.jobStatus("a")).state).toBe("absent");
});

test("only restarting the kubelet reloads systemd", () => {
  expect(scripts.filter(([, script]) => script.includes("daemon-reload")).map(([name]) => name)).toEqual([
    "restart-kubelet",
  ]);
});

test.each([
  ["apply", "1.31.4", undefined],
  ["node", "1.24.0", "--skip-phases=preflight"],
  ["apply", "1.32.0", "--skip-phases=preflight,addon/coredns,bootstrap-token"],
  ["node", "1.32.0", "--skip-phases=preflight,addon/coredns"],
] as const)("kubeadm upgrade %s at %s skips only phases that it has", (action, target, expected) => {
  const skipPhases = ["preflight", "addon/coredns", "bootstrap-token"];
  const args = upgradeArguments(action, target, { ...choices, skipPhases });
  expect(args.find((arg) => arg.startsWith("--skip-phases"))).toBe(expected);
});

test("a name that is not one is refused before it reaches a host", async () => {
  await expect(scriptOf((host) => host.jobStatus("../lock"))).rejects.toThrow("cannot be the id of a job");
  await expect(scriptOf((host) => host.saveKubelet("../.."))).rejects.toThrow("is not a version");
  await expect(scriptOf((host) => host.stopContainer(""))).rejects.toThrow("is not a container's id");
  expect(() => jobScript({ kind: "shell", script: "", environment: { "A B": "" } })).toThrow("environment variable");
});
