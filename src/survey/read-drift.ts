import type { HostReader, RenderRequest } from "../host/types.js";
import { readableBy } from "../kube/kubeadm-config.js";
import { asPatches, overlay, PATCHES_DIR } from "../kube/patches.js";
import { type Doc, parseDocuments, textAt } from "../kube/yaml.js";
import { mapLimited } from "../util/collections.js";
import { InputError, KuberollError } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { clusterConfiguration } from "./configuration.js";
import { HOSTS_AT_ONCE } from "./contact.js";
import { namedPaths } from "./named-paths.js";
import { renderRequest } from "./render-request.js";
import type { DriftReading, HostDrift, Member, Survey } from "./types.js";

/** Where Kubespray, and many who follow it, leave the file that kubeadm was first given. */
const INIT_FILE = "/etc/kubernetes/kubeadm-config.yaml";

function requireConfiguration(survey: Survey): Doc {
  const configuration = clusterConfiguration(survey);
  if (configuration) return configuration;
  throw new KuberollError(survey.cluster.error ?? "ConfigMap kube-system/kubeadm-config is missing, or is not YAML");
}

/** Patches are applied here, so that one rendering shows the result with the host's, the supplied and new ones. */
export function presentRendering(member: Member, stored: Doc): RenderRequest {
  const node = member.facts?.node;
  const configuration = node?.versions.kubeadm ? readableBy(node.versions.kubeadm, stored) : stored;
  // The ConfigMap is ahead of this host once another control plane has been upgraded.
  const version = member.components["kube-apiserver"];
  return renderRequest(member, node, version ? { ...configuration, kubernetesVersion: `v${version}` } : configuration);
}

function namedFolder({ host }: Member): string | undefined {
  const folder = host?.vars.get("kuberoll_patches_dir") ?? undefined;
  if (folder === undefined || (typeof folder === "string" && folder.startsWith("/"))) return folder;
  const origin = host?.vars.origin("kuberoll_patches_dir") ?? "inventory";
  throw new InputError(`${origin}: kuberoll_patches_dir is ${JSON.stringify(folder)}`, {
    fix: "Make it the absolute path of a folder on the host.",
  });
}

/** Its template may need a default from Kubespray's roles, which then comes to `PATCHES_DIR`. */
async function kubesprayFolder({ host }: Member): Promise<string | undefined> {
  const { value } = await attempt(async () => host?.vars.get("kubeadm_patches_dir"));
  return typeof value === "string" && value.startsWith("/") ? value : undefined;
}

async function discoveredFolder(reader: HostReader): Promise<string | undefined> {
  const file = await reader.readFile(INIT_FILE);
  const { value: documents = [] } = await attempt(async () => parseDocuments(file?.content ?? "", INIT_FILE));
  return documents.map((doc) => textAt(doc, "patches", "directory")).find((folder) => folder?.startsWith("/"));
}

export async function readPatches(member: Member, reader: () => HostReader): Promise<HostDrift> {
  const patches = asPatches(member.facts?.node.patches ?? []);
  const named = namedFolder(member) ?? (await kubesprayFolder(member));
  const { value: folder, error: unread } = await attempt(
    async () => named ?? (member.isControlPlane ? discoveredFolder(reader()) : undefined),
  );
  if (unread !== undefined)
    return { patches, otherFolder: { path: `the folder that ${INIT_FILE} names`, error: unread } };
  const path = folder?.replace(/(?<=.)\/+$/, "");
  if (!path || path === PATCHES_DIR) return { patches };
  const { value = [], error } = await attempt(() => reader().readFolder(path));
  return { patches: overlay(patches, asPatches(value)), otherFolder: { path, error } };
}

async function findMissingPaths(survey: Survey, member: Member, reader: HostReader): Promise<string[]> {
  const paths = namedPaths(clusterConfiguration(survey) ?? {}, member);
  const present = await Promise.all(paths.map((path) => reader.exists(path)));
  return paths.filter((_, at) => !present[at]);
}

/** Changes nothing. `members` are those on which kubeadm has yet to run. */
export async function readDrift(
  survey: Survey,
  members: readonly Member[],
  readerOf: (name: string) => HostReader,
): Promise<DriftReading> {
  const reached = members.filter(({ facts }) => facts);
  const hosts = await mapLimited(reached, HOSTS_AT_ONCE, async (member): Promise<[string, HostDrift]> => {
    const reader = (): HostReader => readerOf(member.name);
    const [patches, rendered, missingPaths] = await Promise.all([
      readPatches(member, reader),
      member.isControlPlane
        ? attempt(() => reader().renderManifests(presentRendering(member, requireConfiguration(survey))))
        : undefined,
      member.isControlPlane ? attempt(() => findMissingPaths(survey, member, reader())) : undefined,
    ]);
    return [member.name, { ...patches, rendered, missingPaths }];
  });
  return { hosts: new Map(hosts) };
}
