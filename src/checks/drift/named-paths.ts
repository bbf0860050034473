import { SECTIONS } from "../../kube/kubeadm-config.js";
import { type Doc, mapAt } from "../../kube/yaml.js";
import { filesRead, isWithin } from "../../survey/named-paths.js";
import type { Member } from "../../survey/types.js";
import { listOf } from "../../util/text.js";
import type { Finding } from "../types.js";
import type { Comparison } from "./compare.js";

const DOES_NOT_START = "Unless a hook sees to it, the new pod does not start, and kubeadm gives up after five minutes.";

export function missingPathsFinding({ name }: Member, paths: readonly string[]): Finding {
  return {
    id: "path-missing",
    severity: "blocker",
    subject: name,
    message: `ConfigMap kubeadm-config names ${listOf(paths)}, which ${name} lacks.`,
    fix: "Copy it from another control plane, or take it out of kubeadm-config.",
    ifAccepted: DOES_NOT_START,
  };
}

/** A mount that was added by hand is a finding of its own, so it counts here. */
export function unmountedFindings({ name }: Member, { subject, next }: Comparison, configuration: Doc): Finding[] {
  const section = Object.entries(SECTIONS).find(([component]) => component === subject.target)?.[1];
  const files = section ? filesRead(configuration, section) : [];
  if (files.length === 0) return [];
  const mounts = [next, subject.form(subject.live)].flatMap((pod) =>
    Object.keys(mapAt(pod, "spec", "containers", subject.target, "volumeMounts")),
  );
  const unmounted = files.filter((path) => !mounts.some((mount) => isWithin(mount, path)));
  if (unmounted.length === 0) return [];
  return [
    {
      id: "path-missing",
      severity: "blocker",
      subject: name,
      message: `ConfigMap kubeadm-config has ${subject.target} read ${listOf(unmounted)}, which no volume brings into its pod.`,
      fix: "Add it to that component's extraVolumes in kubeadm-config.",
      ifAccepted: DOES_NOT_START,
    },
  ];
}
