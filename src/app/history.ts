import type { Site } from "../host/backend.js";
import { looksLikeControlPlane } from "../survey/contact.js";
import { type PastRun, readHistory } from "../survey/history.js";
import { controlPlanesOf } from "../survey/members.js";
import { reachedControlPlanes, surveyCluster } from "../survey/survey.js";
import { maskingErrors, maskSecrets } from "../util/mask.js";
import { requireControlPlane } from "./abort.js";

/** Plain data with no secrets: what `history --json` prints. */
export interface History {
  format: 1;
  clusterId?: string;
  /** The control planes that could not be reached. The others are a majority. */
  unreached: string[];
  /** Oldest first. */
  runs: PastRun[];
}

/** Changes nothing, and needs no API. */
export function listHistory(site: Site): Promise<History> {
  return maskingErrors(site.inventory, async () => {
    const survey = await surveyCluster(site, { depth: "system", glance: true });
    requireControlPlane(site, survey);
    const planes = survey.cluster.value && controlPlanesOf(survey);
    const runs = await readHistory(reachedControlPlanes(site, survey), planes?.length);
    const unreached =
      planes?.flatMap(({ name, facts }) => (facts ? [] : name)) ??
      survey.contacts.flatMap(({ host, failure }) => (failure && looksLikeControlPlane(host) ? host.name : []));
    return maskSecrets({ format: 1, clusterId: survey.clusterId, unreached, runs }, site.inventory.secrets());
  });
}
