import { describe, expect, it } from "vitest";
import { ApiClient } from "../../../src/kube/client.js";
import { applyMerge } from "../../../src/kube/patches.js";
import { stepJournal } from "../../../src/steps/journal.js";
import { kubeadmChoices } from "../../../src/steps/upgrade/edits/choices.js";
import { keepEdits } from "../../../src/steps/upgrade/keep-edits.js";
import { restoreEdits } from "../../../src/steps/upgrade/restore-edits.js";
import { kubeProxy, manifests, member, readerOf, survey, withDrift } from "./support.js";

const PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
const PROXY_SETTINGS = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
const DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const DNS_SERVICE = "/api/v1/namespaces/kube-system/services/kube-dns";
const DOWN = { error: "No API server answers" };

/** One host's files, the API's objects and the run's notes, with the steps run against them. */
function world(found, target, edits = { keepEdits: true }) {
  const [files, notes, writes] = [new Map(), new Map(), []];
  const { addons, configMaps } = found.cluster.value;
  const objects = new Map([
    [PROXY, addons.kubeProxy],
    [DNS, addons.coreDns],
    [PROXY_SETTINGS, configMaps["kube-proxy"]],
  ]);
  const server = {
    apiGet: async (path) => ({ status: objects.get(path) ? 200 : 404, body: structuredClone(objects.get(path)) }),
    async apiRequest({ method, path, body }) {
      writes.push(`${method} ${path}`);
      objects.set(path, method === "DELETE" ? undefined : applyMerge(objects.get(path), body));
      return { status: 200, body: objects.get(path) };
    },
  };
  const update = async ([key, value]) => void notes.set(key, JSON.parse(JSON.stringify(value)));
  const [first] = found.members;
  const context = (changes) => ({
    hostName: first.name,
    member: first,
    survey: found,
    target,
    api: new ApiClient([server]),
    journal: stepJournal({ entries: notes, update }),
    path: [target],
    run: { edits },
    host: {
      ...readerOf(first),
      readFile: async (path) => files.get(path),
      readFolder: async (folder) => [...files.values()].filter(({ path }) => path.startsWith(`${folder}/`)),
      writeFile: async (path, content, { mode }) => void files.set(path, { path, content, mode }),
    },
    ...changes,
  });
  return {
    files,
    notes,
    objects,
    writes,
    keep: async (changes) => keepEdits.apply(context({ survey: await withDrift(found), ...changes })),
    restore: async (of) => (await restoreEdits.apply(context({ args: { of } }))).changed,
    choices: (changes) => kubeadmChoices(context(changes)),
    runApiServer(name, version) {
      const containers = [{ name: "kube-apiserver", image: `k/kube-apiserver:v${version}` }];
      objects.set(`/api/v1/namespaces/kube-system/pods/kube-apiserver-${name}`, { spec: { containers } });
    },
  };
}

const containerOf = (workload) => workload.spec.template.spec.containers[0];

function kubespray(version) {
  const members = [member("cp1", version), member("cp2", version)];
  for (const { facts } of members)
    Object.assign(facts.node, { builder: "kubespray", manifests: manifests(version).slice(0, 3) });
  const found = survey(members);
  found.cluster.value.addons.kubeProxy = kubeProxy(version);
  return found;
}

function editedWorker() {
  const worker = member("w1");
  worker.facts.node.kubelet.config.content += "maxPods: 50\n";
  return worker;
}

describe("keep_edits", () => {
  it("writes no file and no note for a clean worker", async () => {
    const run = world(survey([member("w1")]), "1.33.4", { keepEdits: false });
    expect((await run.keep()).changed).toBe(false);
    expect([run.files.size, run.notes.size]).toEqual([0, 0]);
    expect((await run.choices()).patchesDir).toBeUndefined();
  });

  it("installs a private patch once, which kubeadm is then given", async () => {
    const run = world(survey([editedWorker()]), "1.33.4");
    expect([(await run.keep()).changed, (await run.keep()).changed]).toEqual([true, false]);
    expect([...run.files.values()]).toMatchObject([{ mode: "600", content: expect.stringContaining("maxPods: 50") }]);
    expect((await run.choices()).patchesDir).toBe("/etc/kubernetes/patches");
  });

  it("makes no patch unless asked", async () => {
    const run = world(survey([editedWorker()]), "1.33.4", { keepEdits: false });
    await run.keep();
    expect(run.files.size).toBe(0);
  });
});

describe("kubeadmChoices", () => {
  it("holds after a resume with no API and no manifests", async () => {
    const cp = member("cp1");
    cp.facts.node.manifests = manifests("1.32.3", { environment: { https_proxy: "p" } });
    const found = survey([cp]);
    found.cluster.value.addons.kubeProxy = undefined;
    const run = world(found, "1.33.4");
    await run.keep();
    Object.assign(cp.facts.node, { manifests: [], kubeadmBackups: ["/etc/kubernetes/tmp/b/etcd.yaml"] });
    expect(await run.choices({ survey: { members: [cp], cluster: DOWN } })).toEqual({
      skipPhases: ["addon/kube-proxy"],
      ignorePreflightErrors: [],
      upgradeEtcd: true,
      proxyEnvironment: { https_proxy: "p" },
    });
  });

  it("leaves Kubespray's add-ons and etcd alone", async () => {
    expect(await world(kubespray("1.32.3"), "1.33.4").choices()).toMatchObject({
      skipPhases: ["addon/coredns", "addon/kube-proxy"],
      ignorePreflightErrors: ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"],
      upgradeEtcd: false,
    });
  });
});

describe("restore_edits", () => {
  it("writes nothing on a plain cluster", async () => {
    const run = world(survey([member("cp1")]), "1.33.4");
    await run.keep();
    expect([await run.restore("addons"), await run.restore("kubelet"), run.writes]).toEqual([false, false, []]);
  });

  it("moves Kubespray's kube-proxy only after the last API server", async () => {
    const run = world(kubespray("1.32.3"), "1.33.4");
    await run.keep();
    run.runApiServer("cp1", "1.33.4");
    run.runApiServer("cp2", "1.32.3");
    expect(await run.restore("addons")).toBe(false);
    run.runApiServer("cp2", "1.33.4");
    expect([await run.restore("addons"), await run.restore("addons")]).toEqual([true, false]);
    expect(containerOf(run.objects.get(PROXY)).image).toBe("registry.k8s.io/kube-proxy:v1.33.4");
  });

  it("puts Kubespray's objects back after a kubeadm that cannot skip them", async () => {
    const found = kubespray("1.30.3");
    const stock = structuredClone(found.cluster.value.addons.coreDns);
    containerOf(found.cluster.value.addons.coreDns).env = [{ name: "OURS", value: "1" }];
    const run = world(found, "1.31.4");
    await run.keep();
    expect(await run.restore("addons")).toBe(false);

    run.objects.set(DNS, { ...stock, spec: { ...stock.spec, replicas: 5 } });
    run.objects.set(DNS_SERVICE, { metadata: {} });
    run.objects.set(PROXY_SETTINGS, { metadata: {}, data: { server: "https://192.0.2.1:6443" } });
    run.objects.set(PROXY, kubeProxy("1.31.4"));
    expect([await run.restore("addons"), await run.restore("addons")]).toEqual([true, false]);
    expect(run.writes).toEqual([`PATCH ${PROXY_SETTINGS}`, `PATCH ${PROXY}`, `PATCH ${DNS}`, `DELETE ${DNS_SERVICE}`]);
    expect(run.objects.get(PROXY_SETTINGS).data.server).toBe("https://127.0.0.1:6443");
    expect(containerOf(run.objects.get(PROXY)).image).toContain("v1.31.4");
    expect([containerOf(run.objects.get(DNS)).env[0].name, run.objects.get(DNS).spec.replicas]).toEqual(["OURS", 5]);
  });

  it("removes a kube-proxy that an old kubeadm brought back", async () => {
    const found = survey([member("cp1", "1.30.3")]);
    found.cluster.value.addons.kubeProxy = undefined;
    const run = world(found, "1.31.4");
    await run.keep();
    run.objects.set(PROXY, kubeProxy("1.31.4"));
    await run.restore("addons");
    expect(run.objects.get(PROXY)).toBeUndefined();
  });

  it("takes out proxy variables that kubeadm copied into kube-proxy", async () => {
    const cp = member("cp1");
    cp.facts.node.manifests = manifests("1.32.3", { environment: { HTTP_PROXY: "p" } });
    const run = world(survey([cp]), "1.33.4");
    await run.keep();
    const upgraded = kubeProxy("1.33.4");
    containerOf(upgraded).env = [{ name: "NODE_NAME" }, { name: "HTTP_PROXY", value: "p" }];
    run.objects.set(PROXY, upgraded);
    await run.restore("addons");
    expect(containerOf(run.objects.get(PROXY)).env).toEqual([{ name: "NODE_NAME" }]);
  });

  it("applies CoreDNS's edits itself before 1.31, and keeps the new image", async () => {
    const found = survey([member("cp1", "1.29.9")]);
    const upgraded = structuredClone(found.cluster.value.addons.coreDns);
    containerOf(upgraded).image += ":v9";
    containerOf(found.cluster.value.addons.coreDns).resources.limits.memory = "1Gi";
    const run = world(found, "1.30.3");
    await run.keep();
    run.objects.set(DNS, upgraded);
    expect([await run.restore("addons"), await run.restore("addons")]).toEqual([true, false]);
    expect(containerOf(run.objects.get(DNS))).toMatchObject({
      image: expect.stringMatching(/:v9$/),
      resources: { limits: { memory: "1Gi" } },
    });
  });

  it("puts back a drop-in that the package replaced", async () => {
    const worker = member("w1");
    const file = {
      path: "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
      content: "[Service]\nNice=1\n",
      mode: "640",
    };
    Object.assign(worker.facts.node.kubelet, { unitFiles: [file], editedPackageFiles: [file.path] });
    const run = world(survey([worker]), "1.33.4");
    await run.keep();
    run.files.set(file.path, { ...file, content: "packaged" });
    expect([await run.restore("kubelet"), await run.restore("kubelet")]).toEqual([true, false]);
    expect(run.files.get(file.path)).toEqual(file);
  });
});
