import { resolve } from "node:path";
import { reached } from "../checks/findings.js";
import { earlierImages } from "../checks/rollback/bundled.js";
import type { Site } from "../host/backend.js";
import type { Host } from "../host/types.js";
import type { AlteredTask } from "../plan/checks/resuming.js";
import { rollsBack } from "../plan/playbook/traits.js";
import type { Playbook } from "../plan/playbook/types.js";
import type { Basis, PlanInput, Prepared } from "../plan/prepare.js";
import { basisOf, makePlan } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import { wantedVersion } from "../plan/request.js";
import { schedulePlaybook } from "../plan/schedule.js";
import { hostPlaysOf, membersOf, willRun, willUpgrade } from "../plan/schedule-types.js";
import type { LocalFile } from "../steps/context.js";
import { readLocalFile } from "../steps/context.js";
import { stoppedIn } from "../steps/index.js";
import { readHistory } from "../survey/history.js";
import { controlPlanesOf } from "../survey/members.js";
import { findMovedAway } from "../survey/moved-manifests.js";
import { readDrift } from "../survey/read-drift.js";
import { readNewerObjects } from "../survey/read-newer-objects.js";
import { readPodImages } from "../survey/read-pod-images.js";
import { readStoredApis } from "../survey/read-stored-apis.js";
import { imagesOnPath, ReleaseFinder, readTarget } from "../survey/read-target.js";
import { rollbackPath } from "../survey/rollback-target.js";
import { reachedControlPlanes, surveyCluster } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { versionPath } from "../survey/version-path.js";
import { getOrSet } from "../util/collections.js";
import { BlockedError, KuberollError, messageOf } from "../util/errors.js";
import { maskingErrors } from "../util/mask.js";
import { attempt } from "../util/reading.js";
import { checkTasks, readForTasks } from "./check-tasks.js";

async function choosePath(
  { survey, scope, request, wanted, isHopeless }: Basis,
  finder: ReleaseFinder,
): Promise<string[]> {
  const asker = survey.members.find((member) => member.facts);
  if (!wanted || isHopeless || !asker) return [];
  return (survey.goesBack ? rollbackPath : versionPath)({
    survey,
    eligible: scope.eligible,
    wanted,
    pinned: survey.unfinished?.path ?? request.path ?? [],
    findRelease: (asked) =>
      finder.find(asker, asked).catch((error: unknown) => {
        const { details, fix } = error instanceof KuberollError ? error : { details: [], fix: undefined };
        throw new BlockedError(`Could not look up version ${asked}: ${messageOf(error)}`, {
          details,
          fix: fix ?? `Check the version, and that ${asker.name} reaches its repository or mirror.`,
        });
      }),
  });
}

/** Only scheduling renders the names of the files that tasks need, so it is done again once those are read. */
async function scheduleWithFiles(
  { admin }: Site,
  basis: Basis,
  path: string[],
): Promise<Pick<PlanInput, "schedule" | "onFailure" | "altered">> {
  const { playbook, with: guests = [] } = basis.request;
  const files = new Map<string, LocalFile | undefined>();
  for (;;) {
    const altered: AlteredTask[] = [];
    const onAltered = (host: string, task: string): void => void altered.push({ host, task });
    const fileAt = (name: string, { directory }: Playbook = playbook): LocalFile | undefined =>
      getOrSet(files, resolve(directory, name), () => undefined);
    const scheduled = basis.isHopeless
      ? { schedule: [] }
      : schedulePlaybook({ ...basis, playbook, guests, path, fileAt, onAltered });
    const unread = [...files.keys()].filter((name) => !files.get(name));
    if (unread.length === 0) return { ...scheduled, altered };
    for (const name of unread) files.set(name, await readLocalFile(admin, name));
  }
}

function apiServersOf(site: Site, survey: Survey): { host: Host; version?: string }[] {
  return reached(controlPlanesOf(survey)).map(({ name, components }) => ({
    host: site.host(name),
    version: components["kube-apiserver"],
  }));
}

/** Hosts keep their history when a cluster is built on them anew. */
async function withHistory(site: Site, survey: Survey): Promise<Survey> {
  const size = survey.cluster.value && controlPlanesOf(survey).length;
  const history = await attempt(async () => {
    const runs = await readHistory(reachedControlPlanes(site, survey), size);
    return runs.filter(({ clusterId = survey.clusterId }) => clusterId === survey.clusterId);
  });
  return { ...survey, history };
}

/** Reads what the survey lacks for this request, and hands it all to the planner. Changes nothing. */
export async function preparePlan(site: Site, request: PlanRequest, found: Survey): Promise<Prepared> {
  const basis = basisOf(request, site.inventory, rollsBack(request.playbook) ? await withHistory(site, found) : found);
  const finder = new ReleaseFinder(site, basis.scope.settingsOfMember);
  const path = await choosePath(basis, finder);
  const draft = await scheduleWithFiles(site, basis, path);
  const taskReadings = await readForTasks(site, draft.schedule.flatMap(hostPlaysOf));
  const survey = { ...basis.survey, taskReadings };
  const scheduled = taskReadings.size > 0 ? await scheduleWithFiles(site, { ...basis, survey }, path) : draft;
  const hostPlays = scheduled.schedule.flatMap(hostPlaysOf);
  const changing = membersOf(hostPlays);
  const rewritten = survey.cluster.value ? membersOf(hostPlays.filter((it) => willUpgrade(it, "manifests"))) : [];
  const backTo = survey.goesBack ? path[0] : undefined;
  const images = backTo ? earlierImages(survey, changing, backTo) : imagesOnPath(survey, path);
  const inKubeadm = controlPlanesOf(survey).filter(({ name }) => stoppedIn(found, name)?.upgrades === "manifests");
  const [target, drift, newerObjects, movedAway, podImages, storedApis, taskFindings] = await Promise.all([
    path.length > 0 ? readTarget(site, finder, survey, changing, path, images) : undefined,
    rewritten.length > 0 && !backTo ? readDrift(survey, rewritten, (name) => site.host(name)) : undefined,
    rewritten.length > 0 && backTo
      ? attempt(() => readNewerObjects(survey, backTo, apiServersOf(site, survey)))
      : undefined,
    findMovedAway(site, inKubeadm, found.unfinished),
    readPodImages(site, survey, membersOf(hostPlays.filter((it) => it.settings.drain && willRun(it, "drains")))),
    survey.storedApis ?? readStoredApis(site, survey, path.at(-1)),
    checkTasks(site, request.playbook, [
      ...hostPlays,
      ...(scheduled.onFailure ? hostPlaysOf(scheduled.onFailure) : []),
    ]),
  ]);
  return makePlan({
    ...basis,
    survey: { ...survey, drift, newerObjects, movedAway, podImages, storedApis },
    path,
    ...scheduled,
    target,
    taskFindings,
  });
}

/** Surveys the cluster and plans. Changes nothing. */
export function planRun(site: Site, request: PlanRequest): Promise<Prepared> {
  return maskingErrors(site.inventory, async () => {
    wantedVersion(request);
    return preparePlan(site, request, await surveyCluster(site, { limit: request.limit }));
  });
}
