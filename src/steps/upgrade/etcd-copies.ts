import { CommandError } from "../../util/errors.js";
import { formatBytes } from "../../util/text.js";
import type { StepContext } from "../context.js";
/** kubeadm copies all of etcd's data in each upgrade, and never removes a copy. Call this once etcd is seen healthy. */
export async function pruneEtcdCopies({ host, notice }: StepContext): Promise<void> {
  try {
    for (const { path, bytes } of (await host.pruneEtcdCopies?.()) ?? [])
      notice("info", `Removed ${path} (${formatBytes(bytes)}), an older copy of etcd's data. The newest stays.`);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    notice("warning", `kubeadm's older copies of etcd's data could not all be removed: ${error.details.join(" ")}`);
  }
}
