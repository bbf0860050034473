import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import { script } from "../../../src/drivers/linux/remote.js";
import type { Job } from "../../../src/host/types.js";
import { sh } from "../../../src/util/shell.js";
import { isLinux, sandbox } from "./support.js";

const version = "1.33.4";
const STAGE = `/var/lib/kuberoll/stage/${version}`;
const LOCKS = "/etc/dnf/plugins/versionlock.list";
const NOTE_CALL = 'echo "$*" >>"$ROOT/calls"';

// Red Hat's sh is bash.
describe.runIf(isLinux).each(["/bin/sh", "/bin/bash"].filter(existsSync))("with %s and stand-in programs", (shell) => {
  function machine(files: Record<string, string>, socket = "/run/containerd/containerd.sock") {
    const box = sandbox(
      {
        "/bin/kubelet": "echo Kubernetes v1.32.3",
        "/bin/kubeadm": "",
        "/bin/kubectl": "",
        "/bin/containerd": "",
        "/bin/rpm": "exit 1",
        "/bin/systemctl": `echo MainPID=0
          echo "ExecStart={ path=$ROOT/bin/kubelet ; argv[]=kubelet --container-runtime-endpoint=unix://${socket} ; }"`,
        "/var/lib/kuberoll/work/.keep": "",
        "/calls": "",
        ...files,
      },
      shell,
    );
    const exec = (text: string) => box.remote.transport.exec(`set -- /var/lib/kuberoll/work\n${text}`);
    return {
      ...box,
      calls: () => box.read("/calls").split("\n").filter(Boolean),
      job: (job: Job) => exec(jobScript(job)),
      installer: (command: string) => exec(`${script("lib/job")}${script("lib/install")}${command}`),
    };
  }

  test("the clock and the lock are right with the date of uutils", async () => {
    const date = `case $1 in "+%s %N") echo 1777165239 94933752 ;; *) echo 177716523994933752 ;; esac`;
    const { host } = machine({ "/bin/date": date, "/var/lib/kuberoll/lock": "1 a held 1777165238000 {}\n" });
    expect((await host.readLock())?.ageMs).toBe(1094);
    expect((await host.facts()).clock.hostTime).toBe(1777165239094);
  });

  test("of kubeadm's copies of etcd's data, the newest stays, and one that was renamed or is in use", async () => {
    const copy = (name: string) => `/etc/kubernetes/tmp/kubeadm-backup-etcd-${name}-01-02-03-04-05`;
    const names = [copy("2021"), copy("2022"), copy("2023"), `${copy("2024")}-keep`, copy("2025")];
    const { host, root } = machine({
      ...Object.fromEntries(names.map((name) => [`${name}/etcd/member/snap/db`, "data"])),
      "/etc/kubernetes/manifests/etcd.yaml": `  - hostPath:\n      path: ${copy("2022")}/etcd\n`,
    });
    mkdirSync(root + copy("2026"));
    const removed = await host.pruneEtcdCopies?.();
    expect(removed?.map(({ path }) => path.slice(-19, -15))).toEqual(["2021", "2023"]);
    expect(names.map((name) => existsSync(root + name))).toEqual([false, true, false, true, true]);
    expect([await host.pruneEtcdCopies?.(), await machine({}).host.pruneEtcdCopies?.()]).toEqual([[], []]);
  });

  test("a job whose unit is restarted does not run again", async () => {
    const { host, root, read } = machine({ "/bin/systemd-run": "" });
    await host.startJob("once", { kind: "shell", script: "echo ran >>calls", environment: {}, directory: root });
    const record = `${root}/var/lib/kuberoll/jobs/once`;
    execFileSync(shell, [`${record}/run`]);
    expect(await host.jobStatus("once")).toMatchObject({ state: "exited", code: 0 });

    await host.startJob("cut", { kind: "shell", script: "echo ran >>calls", environment: {}, directory: root });
    execFileSync("touch", [`${record}/../cut/started`]);
    execFileSync(shell, [`${root}/var/lib/kuberoll/jobs/cut/run`]);
    expect([(await host.jobStatus("cut")).state, read("/calls")]).toEqual(["lost", "ran\n"]);
  });

  test.each([
    ["stacked", ["apiserver-etcd-client.crt", "etcd/ca.key"], "all"],
    ["Kubespray's", [], "all"],
    [
      "external",
      ["apiserver-etcd-client.crt", "etcd/ca.crt", "../super-admin.conf"],
      "apiserver apiserver-kubelet-client front-proxy-client admin.conf controller-manager.conf scheduler.conf super-admin.conf",
    ],
  ])("kubeadm renews only what it can sign, with %s etcd", async (_, files, names) => {
    const { job, calls, write, root } = machine({ "/etc/kubernetes/pki/ca.crt": "" });
    write("/bin/kubeadm", `echo "$3" >>${root}/calls`);
    for (const file of files) write(`/etc/kubernetes/pki/${file}`, "");
    expect(await job({ kind: "renew-certificates" })).toMatchObject({ code: 0 });
    expect(calls().join(" ")).toBe(names);
  });

  describe("images", () => {
    const pull: Job = { kind: "pull-images", version, clusterConfiguration: "apiVersion: v", skip: [] };
    function withImages(files: Record<string, string>, socket?: string) {
      const box = machine(
        { ...files, [`${STAGE}/ready`]: "", "/bin/kubeadm": "echo r/etcd:3 r/pause:3 r/kube-proxy:1" },
        socket,
      );
      symlinkSync(`${box.root}/bin/kubeadm`, `${box.root}${STAGE}/kubeadm`);
      return box;
    }

    test("are pulled through crictl on CRI-O, where a worker lacks them", async () => {
      const crictl = `shift 4; ${NOTE_CALL}; echo '{"images":[{"repoTags":["r/pause:3"]}]}'`;
      const { job, calls } = withImages({ "/bin/crictl": crictl }, "/run/crio/crio.sock");
      expect(await job(pull)).toMatchObject({ code: 0 });
      expect(calls()).toEqual(["--timeout 60s images -o json", "pull r/kube-proxy:1"]);
    });

    test("do not count as pulled when containerd is down", async () => {
      const { job } = withImages({ "/bin/ctr": "echo connection refused >&2; exit 1" });
      expect(await job(pull)).toMatchObject({ code: 1, stderr: "connection refused\n" });
    });
  });

  test.each([
    ["dnf5", false],
    ["dnf-3", true],
  ])("%s downloads from a local folder with flags that it has", async (program, hasFlag) => {
    const { installer, calls, root } = machine({
      [`/bin/${program}`]: NOTE_CALL,
      "/var/lib/kuberoll/work/wanted": "install kubelet-1.33.4-1\n",
    });
    symlinkSync(program, `${root}/bin/dnf`);
    expect(await installer(sh`owner=dnf stage=$work repo_url=file:///mirror; rpm_download`)).toMatchObject({ code: 0 });
    expect(calls().map((call) => call.includes("--downloaddir"))).toEqual([hasFlag]);
  });

  describe("holds", () => {
    const rpm = `case $2 in --qf) echo "$4-0:1.33.4-1.*" ;; esac`;
    const locks = "kernel-0:5.14-1.*\nkubelet-0:1.32.3-1.*\n";
    const lockKubelet = sh`owner=dnf family=rpm holds=kubelet; hold_at_exit`;

    test("move to the installed version, beside the host's other locks", async () => {
      const { installer, read } = machine({ "/bin/dnf": "", "/bin/rpm": rpm, [LOCKS]: locks });
      expect(await installer(lockKubelet)).toMatchObject({ code: 0 });
      expect(read(LOCKS)).toBe("kernel-0:5.14-1.*\nkubelet-0:1.33.4-1.*\n");
    });

    test("of dnf stay as they were on a full disk", async () => {
      const { installer, root } = machine({ "/bin/dnf": "", "/bin/rpm": rpm, "/bin/sync": "", [LOCKS]: locks });
      symlinkSync("/dev/full", `${root}${LOCKS}.kuberoll`);
      expect(await installer(lockKubelet)).toMatchObject({ code: 1 });
      expect(lstatSync(root + LOCKS).isFile()).toBe(true);
    });

    test("that dnf 5 refuses fail the job", async () => {
      const { installer, root } = machine({ "/bin/dnf5": "exit 1" });
      symlinkSync("dnf5", `${root}/bin/dnf`);
      expect(await installer(lockKubelet)).toMatchObject({ code: 1 });
    });

    test("of apt stay on record on a full disk", async () => {
      const record = "/var/lib/kuberoll/other-holds";
      const { installer, root } = machine({ "/bin/dpkg": "echo kubelet install", [record]: "cri-tools hold\n" });
      symlinkSync("/dev/full", `${root}/var/lib/kuberoll/work/selections`);
      expect(await installer(sh`family=apt holds=kubelet; hold_at_exit`)).toMatchObject({ code: 1 });
      expect(existsSync(root + record)).toBe(true);
    });
  });

  describe("an imported key", () => {
    /** As rpm 4.20 behaves. A key is a line of its id and its state, and a keyring is a folder of them. */
    const rpm = `db=$ROOT/keyring
      if [ "$1" = --dbpath ]; then db=$2; shift 2; fi
      mkdir -p "$db"
      case $1 in
        --import) read -r id state <"$2" || exit 1
          [ "$state" != expired ] || echo "The certificate is expired" >&2
          [ -e "$db/$id" ] || echo "$id $state" >"$db/$id" ;;
        -e) rm "$db/\${3#gpg-pubkey-}" ;;
        -q) if [ "$4" = gpg-pubkey ]; then ls "$db"; else cat "$db/\${4#gpg-pubkey-}"; fi ;;
      esac`;
    const curl = `for file; do :; done; grep -q 'v1.33/key' && cp "$ROOT/offered" "$file"`;

    test.each([
      ["that has expired gives way to its renewed copy", "9a expired", "9a renewed", "9a renewed"],
      ["that is good stays, though an old repository offers an expired copy", "9a good", "9a expired", "9a good"],
      ["that is good stays as it is", "9a good", "9a renewed", "9a good"],
      ["is not removed for another key", "9a expired", "b7 good", "9a expired"],
      ["stays if the repository's cannot be read", "9a expired", "", "9a expired"],
    ])("%s", async (_, imported, offered, expected) => {
      const { installer, read } = machine({
        "/bin/rpm": rpm,
        "/bin/curl": curl,
        "/keyring/9a": `${imported}\n`,
        "/offered": offered && `${offered}\n`,
        "/var/lib/kuberoll/work/repos/kuberoll.repo": "[k]\r\ngpgkey = file:///gone,\r\n  file:///v1.33/key\r\nx=y\r\n",
        ...(!offered && { "/bin/curl": "exit 22" }),
      });
      expect(await installer(sh`rpm_renew_keys "$work"`)).toMatchObject({ code: 0 });
      expect(read("/keyring/9a").trim()).toBe(expected);
    });

    test.each([
      ["librpm_sequoia.so.1", 1_000_000],
      ["libgcrypt.so.20", undefined],
    ])("has an expiry only if rpm heeds it: %s", async (library, keyExpires) => {
      const key = "\\230\\005\\004\\0\\0\\0\\0\\210\\014\\004\\023\\001\\010\\0\\006\\005\\011\\0\\0\\003\\350";
      const { host } = machine({
        "/bin/ldd": `echo ${library}`,
        "/bin/dnf": "",
        "/bin/dpkg-query": "exit 1",
        "/bin/rpm": `case $* in *SUMMARY*) echo gpg-pubkey-9a isv:kubernetes ;; *DESCRIPTION*) printf '${key}' ;; -qf*) echo kubelet ;; esac`,
        "/etc/yum.repos.d/k.repo": "[kubernetes]\nbaseurl=https://pkgs.k8s.io/core:/stable:/v1.32/rpm/\n",
      });
      expect((await host.facts()).node?.install).toMatchObject({ kind: "dnf", repository: { keyExpires } });
    });
  });

  test("rpm is told to flush what it installs", async () => {
    const { installer, calls } = machine({ "/bin/rpm": NOTE_CALL, "/bin/rm": "" });
    expect(await installer(sh`rpm_put "$work" kubelet`)).toMatchObject({ code: 0 });
    expect(calls().at(-1)).toMatch(/^-Uv --define _flush_io 1 /);
  });

  describe("kubeadm's backup", () => {
    const BACKUP = "/etc/kubernetes/tmp/kubeadm-backup-manifests-2026-01-01-00-00-00";
    const API = "/etc/kubernetes/manifests/kube-apiserver.yaml";
    function controlPlane(files: Record<string, string>) {
      const box = machine({ ...files, "/etc/kubernetes/pki/.keep": "" });
      const make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=a -out apiserver.crt";
      const cwd = `${box.root}/etc/kubernetes/pki`;
      execFileSync("openssl", [...make.split(" "), "-keyout", "apiserver.key"], { cwd, stdio: "ignore" });
      return box;
    }

    test("replaces a manifest that a power cut left empty", async () => {
      const backup = `${BACKUP}/kube-apiserver.yaml`;
      const { host, read } = controlPlane({
        [API]: "",
        [backup]: "old",
        "/etc/kubernetes/manifests/kube-scheduler.yaml": "a",
      });
      expect((await host.facts()).node).toMatchObject({ isControlPlane: true, kubeadmBackups: [backup] });
      await host.restoreManifest(backup);
      expect(read(API)).toBe("old");
    });

    test.each([
      ["https://127.0.0.1:2379", 1],
      ["https://[::1]:2379", 1],
      ["https://[2001:db8::2]:2379,https://[2001:db8::1]:2379", 1],
      ["https://etcd1.example:2379,https://[2001:db8::2]:2379", 0],
    ])("of etcd is wanted only by an API server that uses this host's: %s", async (servers, count) => {
      const command = [`--etcd-servers=${servers}`, "--advertise-address=2001:db8::1"];
      const manifest = JSON.stringify({ spec: { containers: [{ command }] } });
      const { host } = controlPlane({ [API]: manifest, [`${BACKUP}/etcd.yaml`]: "old" });
      expect((await host.facts()).node?.kubeadmBackups).toHaveLength(count);
    });
  });

  test("half a binary is not left to fill the disk", async () => {
    const { installer, root, read } = machine({ "/bin/cp": 'echo half >"$3"; exit 1', "/opt/kubelet": "old" });
    expect(await installer(sh`replace_binary new ${`${root}/opt/kubelet`}`)).toMatchObject({ code: 1 });
    expect([readdirSync(`${root}/opt`), read("/opt/kubelet")]).toEqual([["kubelet"], "old"]);
  });
});
