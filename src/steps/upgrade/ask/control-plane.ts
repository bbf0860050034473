import { expectedAddons } from "../../../checks/drift/addons.js";
import type { HostFile, NodeFacts } from "../../../host/facts.js";
import type { PatchFile } from "../../../kube/patches.js";
import { type Doc, mapAt, parseDocument } from "../../../kube/yaml.js";
import { COMPONENTS, mainContainer, manifestOf, withImage } from "../../../survey/components.js";
import { etcdMoveAt } from "../../../survey/etcd-path.js";
import { renderRequest } from "../../../survey/render-request.js";
import { withTag } from "../../../util/version.js";
import { requireMember, type StepContext } from "../../context.js";
import { earlierManifests } from "../../rollback/manifest.js";
import { type Answer, answerOf } from "./answer.js";
import { askInPod, type Candidate, isPlain } from "./trial-pod.js";

function kubeProxyAt(version: string, { survey, path }: StepContext): Candidate[] {
  const pod = mapAt(survey.cluster.value?.addons.kubeProxy, "spec", "template");
  const image = mainContainer(pod, "kube-proxy")?.image;
  if (typeof image !== "string" || !expectedAddons(survey, path).kubeProxy) return [];
  return [{ program: "kube-proxy", pod: withImage(pod, "kube-proxy", withTag(image, `v${version}`)) }];
}

/** Asking it also pulls its image, while the member still runs. */
function etcdOnTheWay(version: string, context: StepContext, { manifests }: NodeFacts): Candidate[] {
  const image = etcdMoveAt(context.survey, requireMember(context), context.path, version)?.waypoint;
  const file = manifestOf(manifests, "etcd");
  return image && file
    ? [{ program: "etcd", pod: withImage(parseDocument(file.content, file.path), "etcd", image) }]
    : [];
}

async function askPrograms(
  context: StepContext,
  version: string,
  manifests: readonly HostFile[],
  others: readonly Candidate[],
): Promise<Answer[]> {
  const staticPods = COMPONENTS.flatMap((program): Candidate[] => {
    const file = manifestOf(manifests, program);
    return file ? [{ program, pod: parseDocument(file.content, file.path) }] : [];
  });
  const candidates = [...staticPods, ...kubeProxyAt(version, context), ...others].filter(isPlain);
  const wrapped = staticPods.flatMap((it) =>
    isPlain(it) ? [] : { program: it.program, unasked: "another program starts it" },
  );
  return [...wrapped, ...(candidates.length > 0 ? await askInPod(context, candidates) : [])];
}

/**
 * Has that version's kubeadm write its manifests to a scratch folder, and shows each to its program. Also returns the
 * ClusterConfiguration as that kubeadm will leave it for the next.
 */
export async function askControlPlane(
  context: StepContext,
  version: string,
  { node, configuration, patches }: { node: NodeFacts; configuration: Doc; patches: readonly PatchFile[] },
): Promise<{ answers: Answer[]; configuration: Doc }> {
  const { host, survey } = context;
  const member = requireMember(context);
  const unasked = (why: string): { answers: Answer[]; configuration: Doc } => ({
    answers: [{ program: "kubeadm", unasked: why }],
    configuration,
  });
  // The installed kubeadm runs this cluster, so a request that it refuses says nothing about the new one.
  const trouble = survey.drift?.hosts.get(member.name)?.rendered?.error;
  if (trouble !== undefined) return unasked(trouble);
  if (!manifestOf(node.manifests, "kube-apiserver")) return unasked("kube-apiserver.yaml is missing");
  if (survey.goesBack) {
    const manifests = await earlierManifests(context, node, COMPONENTS);
    return { answers: await askPrograms(context, version, manifests, []), configuration };
  }

  const reply = await host.askKubeadm?.(version, {
    ...renderRequest(member, node, { ...configuration, kubernetesVersion: `v${version}` }),
    patches: patches.map(({ name, content }) => ({ path: name, content })),
  });
  if (!reply) return { answers: [], configuration };
  if (reply.code !== 0) return { answers: [answerOf("kubeadm", reply)], configuration };

  const manifests = reply.manifests.filter(
    ({ path }) => !path.endsWith("etcd.yaml") || manifestOf(node.manifests, "etcd"),
  );
  return {
    answers: await askPrograms(context, version, manifests, etcdOnTheWay(version, context, node)),
    configuration: reply.stored ?? configuration,
  };
}
