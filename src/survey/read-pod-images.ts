import type { Site } from "../host/backend.js";
import { cachedNames, type ImageStates } from "../kube/images.js";
import { containersOf, isServing, leavesInDrain } from "../kube/objects.js";
import { groupBy } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import type { Member, Survey } from "./types.js";

/** A host asks about all of a batch at once. */
const BATCH = 50;
/** Registries that never answer cost each batch its timeout. */
const MOST_IMAGES = 500;

/** Asks their registries about the images of the pods on these nodes, each from a host that does not have it. */
export async function readPodImages(site: Site, survey: Survey, drained: readonly Member[]): Promise<ImageStates> {
  const nodeNames = new Set(drained.map(({ nodeName }) => nodeName));
  const pods = (survey.cluster.value?.pods ?? []).filter(
    (pod) => nodeNames.has(pod.spec.nodeName ?? "") && leavesInDrain(pod) && isServing(pod),
  );
  const pulled = pods.flatMap(containersOf).flatMap((it) => (it.imagePullPolicy === "Never" ? [] : (it.image ?? [])));
  // The fewer pods have an image, the fewer nodes do.
  const uses = [...groupBy(pulled, (image) => image)].sort(([, a], [, b]) => a.length - b.length);
  const images = uses.slice(0, MOST_IMAGES).map(([image]) => image);
  const askers = groupBy(images, (image) =>
    survey.members.find(({ facts, node }) => facts && node && !cachedNames(node, image)),
  );
  const states: ImageStates = {};
  await Promise.all(
    [...askers].map(async ([asker, own]) => {
      for (let at = 0; asker && at < own.length; at += BATCH) {
        const found = await attempt(() => site.host(asker.name).findImages(own.slice(at, at + BATCH)));
        Object.assign(states, found.value);
      }
    }),
  );
  return states;
}
