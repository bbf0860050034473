import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import { isLinux, sandbox } from "./support.js";

const systemctl = (cases = "") => `case $* in
  ${cases}
  "show kubelet"*) echo MainPID=0; echo "ExecStart={ path=$ROOT/bin/kubelet ; argv[]=kubelet ; }" ;;
esac`;

function node(files = {}) {
  return sandbox({
    ...Object.fromEntries(["kubelet", "kubeadm", "kubectl", "containerd"].map((name) => [`/bin/${name}`, ""])),
    ...Object.fromEntries(["rpm", "crictl", "ctr"].map((name) => [`/bin/${name}`, "exit 1"])),
    "/bin/uname": "echo w1 6.1.0-9-amd64 x86_64",
    "/bin/systemctl": systemctl(),
    ...files,
  });
}

describe.runIf(isLinux)("the backup of /etc/kubernetes", () => {
  const contents = async ({ host }) =>
    execFileSync("tar", ["-xzO"], { input: await buffer(host.configArchive()), encoding: "utf8" })
      .split("\n")
      .sort();

  test("holds what its links lead to, and passes over those that lead nowhere", async () => {
    const box = node({ "/srv/pki/ca.key": "key\n", "/etc/kubernetes/tmp/old": "old\n" });
    symlinkSync(`${box.root}/srv/pki`, `${box.root}/etc/kubernetes/pki`);
    symlinkSync("gone", `${box.root}/etc/kubernetes/dangling`);
    symlinkSync(".", `${box.root}/etc/kubernetes/loop`);
    expect(await contents(box)).toEqual(["", "key"]);
  });

  test("holds the keys that the API server reads from elsewhere", async () => {
    const box = node({ "/srv/pki/ca.crt": "", "/srv/pki/ca.key": "key\n", "/srv/enc.yaml": "aescbc\n" });
    const flags = ["tls-cert-file", "encryption-provider-config", "audit-log-path"].map(
      (flag, at) => `- --${flag}=${box.root}/srv/${["pki/apiserver.crt", "enc.yaml", "audit.log"][at]}\n`,
    );
    box.write("/srv/audit.log", "log\n");
    box.write("/etc/kubernetes/manifests/kube-apiserver.yaml", flags.join(""));
    expect((await contents(box)).filter((line) => /^\w/.test(line))).toEqual(["aescbc", "key"]);
  });
});

describe.runIf(isLinux)("a static pod's container with no log link", () => {
  const [id, stopped, ordinary, podHash] = ["a".repeat(64), "b".repeat(64), "c".repeat(64), "d".repeat(32)];
  const labels = (uid) => ({
    "io.kubernetes.container.name": "main",
    "io.kubernetes.pod.name": "etcd",
    "io.kubernetes.pod.namespace": "kube-system",
    "io.kubernetes.pod.uid": uid,
  });
  const print = (value) => `echo '${JSON.stringify(value, undefined, 2)}'`;
  const containers = [
    { id, podSandboxId: stopped, labels: labels(podHash) },
    { id: ordinary, labels: labels("0c1f7a3e-5f0b-4a57-9d3c-2f6a1b7c8d9e") },
  ];
  const ctr = `case $* in
  *" ls "*) echo ${stopped}; echo ${id} ;;
  *${id}) ${print({ ID: id, Labels: labels(podHash) })} ;;
  *) ${print({ ID: stopped, Labels: labels(podHash) })} ;;
esac`;

  test.each([
    ["crictl", "one space after a colon", print({ containers })],
    ["crictl", "two", print({ containers }).replaceAll('": ', '":  ')],
    ["crictl", "one line", `echo '${JSON.stringify({ containers })}'`],
    ["ctr", "one space", ctr],
  ])("is found with %s, whose JSON has %s", async (program, _, script) => {
    const { host } = node({ [`/bin/${program}`]: script, "/proc/7/cgroup": `0::/${id}\n0::/${ordinary}\n` });
    expect(await host.staticContainers()).toEqual([
      { id, pod: "etcd", namespace: "kube-system", name: "main", podHash },
    ]);
  });
});

describe.runIf(isLinux)("facts", () => {
  const SWAP = { "/etc/fstab": "/dev/sda1 / ext4 defaults 0 1\n/swap.img\tnone\tswap\tsw\t0\t0\n" };
  const WANTS = "/etc/systemd/system/multi-user.target.wants";

  test.each([
    ["a line in /etc/fstab", SWAP, ["/swap.img in /etc/fstab"]],
    ["a service", { [`${WANTS}/dphys-swapfile.service`]: "ExecStop=swapoff -a" }, [`${WANTS}/dphys-swapfile.service`]],
    ["no line that is commented out, or noauto", { "/etc/fstab": "#/a none swap sw\n/b none swap sw,noauto\n" }, []],
    ["nothing that cron turns off again", { ...SWAP, "/var/spool/cron/root": "@reboot /sbin/swapoff -a\n" }, []],
  ])("name as swap at boot %s", async (_, files, swap) => {
    const facts = await node({ "/etc/systemd/zram-generator.conf": "", ...files }).host.facts();
    expect(facts.node.boot.swap).toEqual(swap);
  });

  test("name a disabled unit, unless another starts it", async () => {
    const cases = "is-enabled*) echo disabled ;; *WantedBy*containerd) echo RequiredBy=docker.service ;;";
    expect((await node({ "/bin/systemctl": systemctl(cases) }).host.facts()).node.boot.disabledUnits).toEqual([
      "kubelet",
    ]);
  });

  test.each([
    ["a newer kernel", "6.1.0-10-amd64", true],
    ["the running kernel, replaced since the boot", "6.1.0-9-amd64", true],
    ["an older kernel", "5.10.0-30-amd64", false],
    ["another flavour of the running kernel", "6.1.0-9-rt-amd64", false],
  ])("tell whether %s needs a reboot", async (_, release, isRequired) => {
    expect((await node({ [`/boot/vmlinuz-${release}`]: "" }).host.facts()).rebootRequired).toBe(isRequired);
  });

  test("have the space where the binaries lie, and not that of /usr", async () => {
    const paths = (await node().host.facts()).node.disks.map(({ path }) => path);
    expect([paths.includes("/bin"), paths.includes("/usr")]).toEqual([true, false]);
  });
});

describe.runIf(isLinux)("a shell task", () => {
  test("has the variables of /etc/environment under its own, and keeps its PATH", async () => {
    const { remote, root } = node({ "/etc/environment": '# A=no\nA="a b"\nexport B=$b\nC=host\nPATH=/nowhere\n9=x' });
    const script = 'echo "$A|$B|$C|$USER"; command -v kubelet';
    const job = jobScript({ kind: "shell", script, environment: { C: "task" }, directory: root });
    expect((await remote.transport.exec(`set -- ${root}\n${job}`)).stdout).toBe("a b|$b|task|root\n/bin/kubelet\n");
  });

  test("is started with SIGPIPE, which systemd would have it ignore", async () => {
    const { host, root, read } = node({ "/bin/systemd-run": 'echo "$@" >"$ROOT/arguments"' });
    mkdirSync(`${root}/var/lib`, { recursive: true });
    await host.startJob("a", { kind: "shell", script: "yes | head -n 1", environment: {} });
    expect(read("/arguments")).toContain("--property=IgnoreSIGPIPE=no");
  });
});

test.runIf(isLinux)("a request's headers follow a redirect only within its origin", async () => {
  const seen = [];
  async function serve(redirects) {
    const server = createServer(({ url, headers }, response) => {
      seen.push([url, headers["x-token"]]);
      response.writeHead(redirects[url] ? 302 : 200, redirects[url] ? { location: redirects[url] } : {}).end(url);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }
  const url = await serve({ "/a": "/b", "/b": `${await serve({})}/c` });
  const request = { url: `${url}/a`, headers: { "X-Token": "secret" }, verifyCertificate: true, timeoutMs: 60_000 };
  expect(await node().host.http(request)).toEqual({ status: 200, body: "/c" });
  expect(seen).toEqual([
    ["/a", "secret"],
    ["/b", "secret"],
    ["/c", undefined],
  ]);
});
