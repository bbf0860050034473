import { type Doc, valueAt, withValue } from "../../kube/yaml.js";
import { type Change, mergePatchOf } from "./changes.js";
import { fromPodForm, repositoryOf, toPodForm } from "./pod-form.js";

export const POD_SPEC = ["spec", "template", "spec"];

/** Leaves out what kubeadm keeps (replicas), the container's tag, and the bookkeeping of Kubernetes and its tools. */
export function workloadForm(workload: Doc, container: string): Doc {
  let form = toPodForm({ metadata: { labels: valueAt(workload, "metadata", "labels") }, spec: workload.spec });
  for (const path of [
    ["spec", "replicas"],
    [...POD_SPEC, "serviceAccount"],
    [...POD_SPEC, "restartPolicy"],
  ]) {
    form = withValue(form, path, undefined);
  }
  const image = [...POD_SPEC, "containers", container, "image"];
  return withValue(form, image, repositoryOf(valueAt(form, ...image)));
}

export function isRestartMark({ path }: Change): boolean {
  return path.at(-2) === "annotations" && /restartedAt$|cattle\.io\/timestamp$|^kuberoll\.io\//.test(path.at(-1) ?? "");
}

export function strategicPatchOf(changes: readonly Change[]): Doc {
  return fromPodForm(mergePatchOf(changes));
}
