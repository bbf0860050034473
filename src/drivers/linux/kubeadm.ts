import { posix } from "node:path";
import type { HostFile } from "../../host/facts.js";
import type { RenderRequest } from "../../host/types.js";
import { parseDocument, toYaml, valueAt } from "../../kube/yaml.js";
import { ask, exportsOf, type Remote, script } from "./remote.js";

export async function renderManifests(remote: Remote, request: RenderRequest): Promise<HostFile[]> {
  const cluster = parseDocument(request.clusterConfiguration, "the ClusterConfiguration");
  const init = parseDocument(request.initConfiguration, "the InitConfiguration");
  const render = script(
    "render-manifests",
    exportsOf(request.proxyEnvironment),
    `${toYaml(cluster)}---\n${toYaml(init)}`,
    !valueAt(cluster, "etcd", "external"),
    ...request.patches.flatMap(({ path, content }) => [posix.basename(path), content]),
  );
  const rendered = (await ask(remote, "render kubeadm's manifests", render)).files("manifest");
  return rendered
    .map((file) => ({ ...file, path: posix.basename(file.path) }))
    .sort((a, b) => a.path.localeCompare(b.path));
}
