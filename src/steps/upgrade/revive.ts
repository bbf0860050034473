import { basename } from "node:path/posix";
import { type NodeFacts, STATE_DIR } from "../../host/facts.js";
import { manifestOf, manifestPath } from "../../survey/components.js";
import { SECOND } from "../../util/duration.js";
import type { HostContext } from "../context.js";
import { explained } from "../evidence.js";
import { awaitedApiServer } from "../gates/control-plane.js";
import { WaitTimeoutError } from "../step-error.js";
import { nodeFacts } from "./packages.js";

/** The API server's manifest from before kubeadm, there only while kubeadm's work on the host is unfinished. */
export const SPARE_API_MANIFEST = `${STATE_DIR}/before-kubeadm/kube-apiserver.yaml`;

/**
 * Undoes just enough of an interrupted kubeadm for the host's API server to answer, so that kubeadm can run again.
 * `movedAway` gives the backups that it made: any other may be years old.
 */
export async function reviveControlPlane(
  context: HostContext,
  movedAway: (facts: NodeFacts) => Promise<string[]>,
): Promise<void> {
  const { host, notice, waitUntil } = context;
  const facts = await nodeFacts(context);
  for (const backup of await movedAway(facts)) {
    notice("warning", `An interrupted kubeadm left no ${basename(backup)}: putting back its own copy.`);
    await host.restoreManifest(backup);
  }
  if (!facts.kubelet.active) await host.controlService("kubelet", "start");

  const answers = (): Promise<void> =>
    waitUntil(() => awaitedApiServer(host), {
      pollMs: SECOND,
      fix: "Fix what the log shows, or restore etcd as the manual describes, then run the same command again.",
    });
  try {
    await answers().catch(async (error: unknown) => {
      const spare = error instanceof WaitTimeoutError ? await host.readFile(SPARE_API_MANIFEST) : undefined;
      if (!spare || spare.content === manifestOf(facts.manifests, "kube-apiserver")?.content) throw error;
      notice(
        "warning",
        "The API server that an interrupted kubeadm left does not come up: putting back its earlier manifest.",
      );
      await host.writeFile(manifestPath("kube-apiserver"), spare.content, { mode: "600" });
      await answers();
    });
  } catch (error) {
    throw await explained(error, host, facts.name ?? "");
  }
}
