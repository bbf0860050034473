import { isDeepStrictEqual } from "node:util";
import { changesBetween } from "../../checks/drift/changes.js";
import { kubeletForm } from "../../checks/drift/kubelet-config.js";
import type { Draft } from "../../checks/findings.js";
import type { HostFile, KubeletFacts } from "../../host/facts.js";
import type { HostReader } from "../../host/types.js";
import { flagValue } from "../../kube/flags.js";
import { applyMerge, applyPatches, type PatchFile, patchesFor } from "../../kube/patches.js";
import { type Doc, documentIn, parseDocument, rewritten, valueAt, withValue } from "../../kube/yaml.js";
import { readPatches } from "../../survey/read-drift.js";
import type { Member } from "../../survey/types.js";
import { KuberollError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { overridden } from "./findings.js";
import { leavesOf, type Wish } from "./wish.js";

/** What has a say in a kubelet's settings, beside its file and its flags. */
export interface KubeletSources {
  patches: PatchFile[];
  /** From `--config-dir`. */
  dropIns: HostFile[];
}

export interface KubeletEdit {
  path: string;
  before: Doc;
  after: Doc;
  content: string;
  /** The top-level fields that come to mean something else. */
  fields: string[];
  findings: Draft[];
}

type Path = readonly string[];

/** Any other flag is spelt as its field, with dashes. */
const FLAGS: Record<string, string> = {
  "authentication.anonymous.enabled": "anonymous-auth",
  "authentication.webhook.enabled": "authentication-token-webhook",
  "authentication.webhook.cacheTTL": "authentication-token-webhook-cache-ttl",
  contentType: "kube-api-content-type",
  enableContentionProfiling: "contention-profiling",
  eventRecordQPS: "event-qps",
  imageGCHighThresholdPercent: "image-gc-high-threshold",
  imageGCLowThresholdPercent: "image-gc-low-threshold",
  imageMinimumGCAge: "minimum-image-ttl-duration",
  "logging.flushFrequency": "log-flush-frequency",
  "logging.verbosity": "v",
  "logging.vmodule": "vmodule",
  podPidsLimit: "pod-max-pids",
  registryPullQPS: "registry-qps",
  reservedSystemCPUs: "reserved-cpus",
  serverTLSBootstrap: "rotate-server-certificates",
  staticPodURL: "manifest-url",
  staticPodURLHeader: "manifest-url-header",
};

function argsOf({ nextArgs, args }: KubeletFacts): string[] {
  return nextArgs ?? args;
}

export async function readKubeletSources(member: Member, host: HostReader): Promise<KubeletSources> {
  const folder = member.facts && flagValue(argsOf(member.facts.node.kubelet), "config-dir");
  const [{ patches, otherFolder }, files] = await Promise.all([
    readPatches(member, () => host),
    folder ? host.readFolder(folder) : [],
  ]);
  if (otherFolder?.error) throw new KuberollError(`${otherFolder.path} could not be read: ${otherFolder.error}`);
  return { patches, dropIns: files.filter(({ path }) => path.endsWith(".conf")) };
}

/** The flag that beats the file for this setting, unless it says the same. */
function overridingFlag(args: readonly string[], path: Path, wanted: unknown): string | undefined {
  const squeezed = (text: string): string => text.replace(/[-._]/g, "").toLowerCase();
  const spellings = [path.join("."), path[0] ?? ""].map((field) => squeezed(FLAGS[field] ?? field));
  const flags = args.flatMap((word) => word.match(/^--([^=]+)/)?.[1] ?? []);
  const flag = flags.find((name) => spellings.includes(squeezed(name)));
  if (!flag) return undefined;
  const given = flagValue(args, flag) ?? "true";
  // Only gates merge with the file's. Any other map replaces it.
  if (path[0] === "featureGates") {
    const gate = given.split(",").find((item) => item.startsWith(`${path[1]}=`));
    return gate && gate !== `${path[1]}=${wanted}` ? flag : undefined;
  }
  return (given.startsWith("--") ? "true" : given) === String(wanted) ? undefined : flag;
}

/** Only the settings that the file names change, so the host's own stay. Throws InputError if a patch does not apply. */
export function kubeletEdit(wish: Wish, member: Member, file: HostFile, sources: KubeletSources): KubeletEdit {
  const { patches, dropIns } = sources;
  const paths = leavesOf(wish.patch);
  const differing = (doc: Doc): Path[] =>
    paths.filter((path) => !isDeepStrictEqual(valueAt(doc, ...path), valueAt(wish.merged, ...path)));
  const patched = applyPatches(wish.merged, "kubeletconfiguration", patches);
  const before = parseDocument(file.content, file.path);
  const after = paths.reduce((doc, path) => withValue(doc, path, valueAt(patched, ...path)), before);
  const fields = [...new Set(changesBetween(kubeletForm(before), kubeletForm(after)).map(({ path }) => path[0] ?? ""))];

  const args = member.facts ? argsOf(member.facts.node.kubelet) : [];
  const patchNames = listOf(patchesFor("kubeletconfiguration", patches).map(({ name }) => name));
  const causes: [Path[], string][] = [
    [differing(patched), `the kubeadm patch ${patchNames}`],
    ...dropIns.map(({ path, content }): [Path[], string] => [
      differing(applyMerge(wish.merged, documentIn(content) ?? {})),
      path,
    ]),
    ...paths.map((path): [Path[], string] => {
      const flag = overridingFlag(args, path, valueAt(wish.merged, ...path));
      return [flag ? [path] : [], `the kubelet's flag --${flag}`];
    }),
  ];
  const findings = causes.flatMap(([beaten, by]) => {
    const names = beaten.map((path) => path.join("."));
    return names.length > 0 ? overridden(member.name, names, by) : [];
  });
  const content = fields.length > 0 ? rewritten(file.content, after) : file.content;
  return { path: file.path, before, after, content, fields, findings };
}
