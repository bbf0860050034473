import { isDeepStrictEqual } from "node:util";
import { changesBetween } from "../../checks/drift/changes.js";
import { manifestSubject } from "../../checks/drift/manifests.js";
import { etcdGoesBackTo } from "../../checks/rollback/bundled.js";
import type { HostFile, NodeFacts } from "../../host/facts.js";
import type { RenderRequest } from "../../host/types.js";
import { readableBy, readClusterConfiguration } from "../../kube/kubeadm-config.js";
import { type Doc, documentIn, parseDocument, rewritten, valueAt } from "../../kube/yaml.js";
import { componentImage, manifestImage, manifestOf, withImage } from "../../survey/components.js";
import { renderRequest } from "../../survey/render-request.js";
import type { Component, Member } from "../../survey/types.js";
import { lastLines } from "../../util/text.js";
import { imageVersion, isNewer, withVersion } from "../../util/version.js";
import { type HostOfPlay, requireMember, requireTarget, type StepContext } from "../context.js";
import { withFormChanges } from "../static-pod/form-changes.js";
import { StepError } from "../step-error.js";
/**
 * The installed kubeadm and the earlier one each write the manifests to a scratch folder. What differs between the two is
 * carried over to the live manifest, so hand edits and patches stay as they are.
 */

export interface EarlierManifest {
  component: Component;
  path: string;
  content: string;
}

/** The version that a component which now has `running` returns to, if it does. */
export function goalOf(context: HostOfPlay, component: Component, running: string | undefined): string | undefined {
  const target = requireTarget(context);
  const goal = component === "etcd" ? etcdGoesBackTo(context.survey, requireMember(context), target) : target;
  return goal !== undefined && isNewer(running, goal) ? goal : undefined;
}

function carriedOver(member: Member, component: Component, file: HostFile, later: HostFile, earlier: HostFile): Doc {
  const { live, plain, form } = manifestSubject({
    member,
    component,
    file,
    rendered: earlier,
    configuration: {},
    path: [],
  });
  const now = form(live);
  const changes = changesBetween(form(parseDocument(later.content, later.path)), form(plain)).filter(({ path, from }) =>
    isDeepStrictEqual(valueAt(now, ...path), from),
  );
  return withFormChanges(live, now, component, changes, plain);
}

async function render(context: StepContext, node: NodeFacts): Promise<{ later: HostFile[]; earlier: HostFile[] }> {
  const { api, host, hostName } = context;
  const [member, target] = [requireMember(context), requireTarget(context)];
  const stored = documentIn((await readClusterConfiguration(api))?.text) ?? {};
  const requestFor = (version: string): RenderRequest =>
    renderRequest(member, node, { ...readableBy(version, stored), kubernetesVersion: `v${version}` });
  const [later, reply] = await Promise.all([
    host.renderManifests(requestFor(node.versions.kubeadm ?? target)),
    host.askKubeadm?.(target, requestFor(target)),
  ]);
  if (!reply) throw new StepError(`${hostName}: its backend cannot run another kubeadm than the installed one`);
  if (reply.code === 0) return { later, earlier: reply.manifests };
  throw new StepError(`${hostName}: kubeadm v${target} could not write its manifests`, {
    logs: [{ title: "kubeadm says", lines: lastLines(reply.output, 10) }],
    fix: "Correct that in ConfigMap kube-system/kubeadm-config, then run the same command again.",
  });
}

/** For those of the components that are still newer than the target. Changes nothing. */
export async function earlierManifests(
  context: StepContext,
  node: NodeFacts,
  components: readonly Component[],
): Promise<EarlierManifest[]> {
  const due = components.flatMap((component) => {
    const version = goalOf(context, component, imageVersion(manifestImage(node.manifests, component)));
    return version ? [{ component, version }] : [];
  });
  if (due.length === 0) return [];
  const member = requireMember(context);
  const renderings = await render(context, node);
  return due.map(({ component, version }) => {
    const [file, later, earlier] = [node.manifests, renderings.later, renderings.earlier].map((files) =>
      manifestOf(files, component),
    );
    if (!file || !later || !earlier) throw new StepError(`${member.name}: kubeadm wrote no ${component}.yaml`);
    const pod = carriedOver(member, component, file, later, earlier);
    const image = withVersion(componentImage(pod, component) ?? "", version);
    return { component, path: file.path, content: rewritten(file.content, withImage(pod, component, image)) };
  });
}
