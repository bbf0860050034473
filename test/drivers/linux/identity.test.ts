import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { UNREADABLE } from "../../../src/host/facts.js";
import { isLinux, sandbox } from "./support.js";

const CURRENT = "/var/lib/kubelet/pki/kubelet-client-current.pem";

function node({ flags = "", user = "default-auth", credentials = "" }, files = {}) {
  const box = sandbox({
    "/bin/kubelet": "echo Kubernetes v1.32.3",
    "/bin/kubeadm": "",
    "/bin/kubectl": "",
    "/bin/containerd": "",
    "/bin/rpm": "exit 1",
    "/bin/uname": "echo Worker-7 6.1.0 x86_64",
    "/bin/systemctl": `echo MainPID=0; echo "ExecStart={ path=$ROOT/bin/kubelet ; argv[]=kubelet ${flags} ; }"`,
    ...files,
  });
  const pki = `${box.root}/etc/kubernetes/pki`;
  mkdirSync(pki, { recursive: true });
  const makeCa =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ca -keyout ca.key -out ca.crt";
  execFileSync("openssl", makeCa.split(" "), { cwd: pki, stdio: "ignore" });
  const own = credentials || `client-certificate: ${box.root}${CURRENT}\n    client-key: ${box.root}${CURRENT}`;
  box.write(
    "/etc/kubernetes/kubelet.conf",
    `clusters:
- cluster:
    certificate-authority: ${pki}/ca.crt
    server: https://[2001:db8::1]:6443
contexts:
- context:
    user: ${user}
users:
- name: ${user}
  user:
    ${own}
`,
  );
  return box;
}

describe.runIf(isLinux)("a kubelet that has lost its certificate", () => {
  test.each([
    [{}, "worker-7"],
    [{ user: "system:node:cp1" }, "cp1"],
    [{ user: "system:node:cp1", flags: "--hostname-override=Other" }, "other"],
  ])("with %j is Node %s", async (settings, name) => {
    const { node: facts } = await node(settings).host.facts();
    expect(facts).toMatchObject({ name, clusterId: expect.any(String), apiServer: "https://[2001:db8::1]:6443" });
    expect(facts?.certificates).toContainEqual({ name: "kubelet-client", expires: UNREADABLE, isAuthority: false });
  });

  test("is not confused with one that signs in by other means", async () => {
    const { node: facts } = await node({ credentials: "token: secret" }).host.facts();
    expect([facts?.name, facts?.certificates.map(({ name }) => name)]).toEqual([undefined, ["ca"]]);
  });

  test("still has static pods that go by their own names", async () => {
    const id = "a".repeat(64);
    const { host, root } = node({}, { "/proc/7/cgroup": `0::/crio-${id}.scope\n`, "/var/log/containers/.keep": "" });
    const log = `/var/log/pods/kube-system_etcd-worker-7_${"b".repeat(32)}/etcd/0.log`;
    symlinkSync(log, `${root}/var/log/containers/etcd-worker-7_kube-system_etcd-${id}.log`);
    expect(await host.staticContainers()).toMatchObject([{ pod: "etcd", id }]);
  });

  test.each([
    ["missing", {}, {}],
    ["empty", {}, { [CURRENT]: "" }],
    ["embedded and damaged", { credentials: "client-certificate-data: AAAA\n    client-key-data: AAAA" }, {}],
  ])("gets a new one in place of one that is %s", async (_, settings, files) => {
    const { host } = node(settings, files);
    await host.installKubeletCertificate(await host.signKubeletCertificate(await host.requestKubeletCertificate("w1")));
    const { node: facts } = await host.facts();
    expect(facts?.name).toBe("w1");
    expect(facts?.certificates.find(({ name }) => name === "kubelet-client")?.expires).toBeGreaterThan(Date.now());
  });
});
