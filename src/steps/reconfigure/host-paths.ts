import type { Draft } from "../../checks/findings.js";
import type { HostReader } from "../../host/types.js";
import { SECTIONS } from "../../kube/kubeadm-config.js";
import { mapAt } from "../../kube/yaml.js";
import { filesRead, isWithin, mountsOf, onHost } from "../../survey/named-paths.js";
import { listOf } from "../../util/text.js";
import type { ManifestEdit } from "./manifest-edits.js";
import { asStored } from "./named-lists.js";
import { namesIn, type Wish } from "./wish.js";

function missing(message: string, fix: string): Draft {
  const ifAccepted = "The pod is tried, and the change is undone if it does not come up.";
  return { id: "path-missing", severity: "blocker", message, fix, ifAccepted };
}

/** What the new pod would look for in vain. */
export async function pathFindings(wish: Wish, edit: ManifestEdit, host: HostReader): Promise<Draft[]> {
  const { component, path, content } = edit;
  const section = SECTIONS[component];
  const mounts = mountsOf({ path, content }, component);
  const files = filesRead(asStored(wish.merged), section);
  const unmounted = files.filter((file) => !mounts.some(({ mountPath }) => isWithin(mountPath, file)));
  const volumes = namesIn(wish, component, "extraVolumes").flatMap((name) => {
    const { hostPath, pathType, readOnly } = mapAt(wish.merged, ...section, "extraVolumes", name);
    // Without a type the runtime makes an empty folder, which is of use only for writing.
    return (pathType ? !String(pathType).endsWith("OrCreate") : readOnly) ? [String(hostPath)] : [];
  });
  const needed = new Set([
    ...volumes,
    ...files.flatMap((file) => (unmounted.includes(file) ? [] : onHost(file, mounts))),
  ]);
  const absent: string[] = [];
  for (const each of needed) if (!(await host.exists(each))) absent.push(each);
  return [
    ...(absent.length > 0
      ? [missing(`${component} would need ${listOf(absent)}, which ${host.name} lacks.`, "Put it there first.")]
      : []),
    ...(unmounted.length > 0
      ? [
          missing(
            `${component} would read ${listOf(unmounted)}, which no volume brings into its pod.`,
            "Add its folder to that component's extraVolumes in the file.",
          ),
        ]
      : []),
  ];
}
