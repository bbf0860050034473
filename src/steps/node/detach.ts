import { hasFinished, keyOf } from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import { slimObject } from "../../kube/slim.js";
import type { Pod, VolumeAttachment } from "../../kube/types.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { WaitTimeoutError } from "../step-error.js";

const DETACH_TIMEOUT_MS = 2 * MINUTE;

function claimsOf(pods: readonly Pod[]): Set<string> {
  return new Set(
    pods.flatMap(
      ({ metadata, spec }) =>
        spec.volumes?.flatMap(({ persistentVolumeClaim: claim }) =>
          claim ? `${metadata.namespace}/${claim.claimName}` : [],
        ) ?? [],
    ),
  );
}

/** Attachments outlive their pods, and a kubelet that is restarted in between holds up the pods' next start. */
export async function awaitDetach(
  { api, cluster, survey, waitUntil, notice }: StepContext,
  nodeName: string,
  moved: readonly Pod[],
): Promise<void> {
  const claims = claimsOf(moved);
  if (claims.size === 0) return;
  const claimOf = new Map(
    survey.cluster.value?.claims
      .filter((claim) => claims.has(keyOf(claim)))
      .map((it) => [it.spec.volumeName, keyOf(it)]),
  );
  // A pod that tolerates the cordon may come back for its volume.
  function isFreed({ spec }: VolumeAttachment): boolean {
    const claim = claimOf.get(spec.source.persistentVolumeName);
    return claim !== undefined && !claimsOf(cluster.podsOn(nodeName).filter((pod) => !hasFinished(pod))).has(claim);
  }
  const { items } = await api.list<VolumeAttachment>(Collection.attachments, slimObject);
  const attached = items.filter((it) => it.spec.nodeName === nodeName && isFreed(it));
  try {
    await waitUntil(
      async () => {
        for (let next = attached.at(-1); next; next = attached.at(-1)) {
          const current = await api.find<VolumeAttachment>(objectPath(Collection.attachments, next.metadata));
          if (current?.status?.attached && isFreed(next))
            return `volume ${next.spec.source.persistentVolumeName} to detach`;
          attached.pop();
        }
        return undefined;
      },
      { pollMs: SECOND, timeoutMs: DETACH_TIMEOUT_MS },
    );
  } catch (error) {
    if (!(error instanceof WaitTimeoutError)) throw error;
    notice("warning", `${error.message}. No pod here uses it, so the run goes on.`);
  }
}
