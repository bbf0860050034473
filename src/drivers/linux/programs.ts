import { posix } from "node:path";
import type { HostFile } from "../../host/facts.js";
import type { KubeadmReply, KubeletQuestion, ProgramReply, RenderRequest } from "../../host/types.js";
import { type Doc, parseDocument, parseDocuments, textAt, toYaml, valueAt } from "../../kube/yaml.js";
import {
  ask,
  checked,
  DEFAULT_TIMEOUT_MS,
  exportsOf,
  type Remote,
  Sections,
  script,
  withoutCredentials,
} from "./remote.js";

/** Without `staged`, the installed kubeadm renders them. */
function renderScript(request: RenderRequest, staged = ""): string {
  const cluster = parseDocument(request.clusterConfiguration, "the ClusterConfiguration");
  const init = parseDocument(request.initConfiguration, "the InitConfiguration");
  return script(
    "render-manifests",
    staged,
    exportsOf(request.proxyEnvironment),
    `${toYaml(cluster)}---\n${toYaml(init)}`,
    !valueAt(cluster, "etcd", "external"),
    ...request.patches.flatMap(({ path, content }) => [posix.basename(path), content]),
  );
}

function manifestsIn(found: Sections): HostFile[] {
  return found
    .files("manifest")
    .map((file) => ({ ...file, path: posix.basename(file.path) }))
    .sort((a, b) => a.path.localeCompare(b.path));
}

export async function renderManifests(remote: Remote, request: RenderRequest): Promise<HostFile[]> {
  return manifestsIn(await ask(remote, "render kubeadm's manifests", renderScript(request)));
}

export async function askKubeadm(remote: Remote, version: string, request: RenderRequest): Promise<KubeadmReply> {
  const text = renderScript(request, checked("version", version));
  const { code, stdout, stderr } = await remote.transport.exec(text, { timeoutMs: DEFAULT_TIMEOUT_MS });
  const found = new Sections(stdout);
  const documents = parseDocuments(found.raw("migrated"), "kubeadm's migrated configuration");
  const stored = documents.find((doc): doc is Doc => textAt(doc, "kind") === "ClusterConfiguration");
  return { code, output: withoutCredentials(stderr), manifests: manifestsIn(found), stored };
}

/** Without `version`, the installed one is asked. */
export async function askKubelet(
  remote: Remote,
  version: string | undefined,
  question: KubeletQuestion,
): Promise<ProgramReply> {
  const text = script(
    "ask-kubelet",
    version === undefined ? "" : checked("version", version),
    question.config,
    ...question.args,
  );
  const found = await ask(remote, `ask the ${version ?? "installed"} kubelet about its settings`, text);
  return { code: Number(found.text("code")), output: withoutCredentials(found.raw("output")) };
}
