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
  const freed = claimsOf(moved);
  for (const claim of claimsOf(cluster.podsOn(nodeName).filter((pod) => !hasFinished(pod)))) freed.delete(claim);
  if (freed.size === 0) return;
  const volumes = new Set(
    survey.cluster.value?.claims.filter((claim) => freed.has(keyOf(claim))).map(({ spec }) => spec.volumeName),
  );
  const { items } = await api.list<VolumeAttachment>(Collection.attachments, slimObject);
  const attached = items.filter(
    ({ spec }) => spec.nodeName === nodeName && volumes.has(spec.source.persistentVolumeName),
  );
  try {
    await waitUntil(
      async () => {
        for (let next = attached.at(-1); next; next = attached.at(-1)) {
          const current = await api.find<VolumeAttachment>(objectPath(Collection.attachments, next.metadata));
          if (current?.status?.attached) return `volume ${next.spec.source.persistentVolumeName} to detach`;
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
