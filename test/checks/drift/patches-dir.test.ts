import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, it } from "vitest";
import { parse } from "yaml";
import { readPatchesDir, writePatchesDir } from "../../../src/app/patches-dir.js";
import { InputError } from "../../../src/util/errors.js";
import { blockers, brief, check, edit, manifests, member, onHost, replaceFlag, survey, withDrift } from "./support.js";

let dir: string;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "kuberoll-patches-"));
});
afterEach(() => rmSync(dir, { recursive: true }));

function put(name, content) {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), content);
}

async function patchesOf(cp, folder = "out") {
  writePatchesDir(join(dir, folder), await withDrift(survey([cp])));
  return readPatchesDir(join(dir, folder)).hosts.cp1;
}

const apiServer = (version, patches) => parse(manifests(version, { patches })[0].content).spec;

function upgraded(version, patches) {
  const cp = member("cp1", version);
  Object.assign(cp.facts.node, { patches: onHost(patches), manifests: manifests(version, { patches }) });
  return cp;
}

it.each([
  ["a new flag", "--secure-port", ["--secure-port=6443", "--v=4"], ["--secure-port=6443", "--v=4"]],
  [
    "a new value, which wins by coming last",
    "--secure-port",
    ["--secure-port=443"],
    ["--secure-port=6443", "--secure-port=443"],
  ],
  [
    "a longer list, by the added items alone",
    "--authorization-mode",
    ["--authorization-mode=Node,RBAC,Webhook"],
    ["--authorization-mode=Node,RBAC", "--authorization-mode=Webhook"],
  ],
  ["a reordered list", "--authorization-mode", ["--authorization-mode=RBAC,Node"], ["--authorization-mode=RBAC,Node"]],
  ["a removed flag", "--enable-bootstrap-token-auth", [], []],
])("carries %s through two minors", async (_, flag, words, expected) => {
  const cp = member("cp1");
  replaceFlag(cp, "kube-apiserver", flag, ...words);
  const patches = await patchesOf(cp);
  expect(blockers(await check(survey([cp]), { patches: { all: [], hosts: { cp1: patches } } }))).toEqual([]);
  const { command, image } = apiServer("1.34.3", patches).containers[0];
  expect(command.filter((word) => word.startsWith(flag) || word.startsWith("--v="))).toEqual(expected);
  expect(image).toContain("v1.34.3");
  expect(brief(await check(survey([upgraded("1.34.3", patches)]), { path: ["1.34.4"] }))).toEqual([
    "info patches-in-use cp1",
  ]);
});

it("carries a sidecar, a volume and a probe's timeout, and leaves the probe's port to kubeadm", async () => {
  const cp = member("cp1");
  edit(cp, "kube-apiserver", (container, { spec }) => {
    container.command.push("--v=4");
    container.livenessProbe.timeoutSeconds = 60;
    spec.containers.push({ name: "kms", image: "kms:1", command: ["kms"] });
    spec.volumes = [{ name: "audit", emptyDir: {} }];
  });
  const { containers, volumes } = apiServer("1.34.3", await patchesOf(cp));
  const main = containers.find(({ name }) => name === "kube-apiserver");
  expect(main.command).toContain("--v=4");
  expect(main.livenessProbe).toEqual({ httpGet: { path: "/livez", port: "probe-port" }, timeoutSeconds: 60 });
  expect(containers).toContainEqual({ name: "kms", image: "kms:1", command: ["kms"] });
  expect(volumes).toEqual([{ name: "audit", emptyDir: {} }]);
});

it("follows later edits: one more flag, and then none", async () => {
  const first = member("cp1");
  replaceFlag(first, "kube-apiserver", "--secure-port", "--secure-port=6443", "--v=4");
  const second = upgraded("1.33.4", await patchesOf(first, "1"));
  replaceFlag(second, "kube-apiserver", "--v=", "--v=4", "--profiling=false");
  const both = await patchesOf(second, "2");
  expect(apiServer("1.33.4", both).containers[0].command.slice(-2)).toEqual(["--v=4", "--profiling=false"]);
  const third = member("cp1", "1.33.4");
  third.facts.node.patches = onHost(both);
  expect(apiServer("1.33.4", await patchesOf(third, "3"))).toEqual(apiServer("1.33.4", []));
});

it("writes private files for edited hosts alone, again if they are the same, and never over others", async () => {
  const worker = member("w1");
  worker.facts.node.kubelet.config.content += "maxPods: 50\n";
  const found = await withDrift(survey([worker, member("w2")]));
  const file = join(dir, "w1", "kubeletconfiguration_kuberoll+merge.yaml");
  expect(writePatchesDir(dir, found)).toEqual([file]);
  expect(parse(readFileSync(file, "utf8"))).toEqual({ maxPods: 50 });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(writePatchesDir(dir, found)).toEqual([file]);
  writeFileSync(file, "maxPods: 60");
  expect(() => writePatchesDir(dir, found)).toThrow(/already there/);
  expect(readFileSync(file, "utf8")).toBe("maxPods: 60");
});

it("reads files for all hosts and for one, however they were saved", () => {
  put("etcd.yaml", "\uFEFFmetadata:\r\n  labels: {a: b}\r\n");
  put("cp1/etcd+json.json", "[]");
  put("cp1/etcd1.yaml", "# nothing yet\n");
  put("README.md", "Ours");
  put(".git/config", "");
  expect(readPatchesDir(dir)).toEqual({
    all: [{ name: "etcd.yaml", content: "metadata:\n  labels: {a: b}\n" }],
    hosts: { cp1: [{ name: "etcd+json.json", content: "[]" }] },
  });
});

it.each([
  ["etcd.yml", "{}", /etcd.yml: not a name/],
  ["apiserver.yaml", "{}", /apiserver.yaml: not a name/],
  ["etcd+jason.yaml", "[]", /not a name/],
  ["cp1/etcd+json.yaml", "a: b", /must be a list/],
  ["etcd.yaml", "- a", /must be a map/],
  ["etcd.yaml", "a: b\n\tc: d", /etcd.yaml:\d: not valid YAML/],
  ["cp1/old/etcd.yaml", "{}", /cannot hold another folder/],
])("refuses %s with %j", (name, content, message) => {
  put(name, content);
  expect(() => readPatchesDir(dir)).toThrow(InputError);
  expect(() => readPatchesDir(dir)).toThrow(message);
});

it("refuses a folder that is not there", () => {
  expect(() => readPatchesDir(join(dir, "none"))).toThrow(/none: cannot be read: it does not exist/);
});
