import { CLUSTER } from "../../checks/findings.js";
import type { Host } from "../../host/types.js";
import { controlPlanesOf } from "../../survey/members.js";
import { attempt } from "../../util/reading.js";
import { listOf } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { note } from "../notes.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { saveConfiguration, saveSnapshot } from "../upgrade/back-up.js";
import { isFirstControlPlane, keyPrefix } from "./members.js";
import { checkOrigin } from "./snapshot-checks.js";

interface Source {
  host: Host;
  isHealthy: boolean;
  /** How many healthy members it knows of. A member that has lost its data may have begun a cluster of its own. */
  peers: number;
}

/** The control planes whose etcd answers, the likeliest to have every write first. */
async function sourcesOf({ survey, run }: StepContext): Promise<Source[]> {
  const found = controlPlanesOf(survey).map(async ({ name, nodeName }): Promise<Source[]> => {
    const host = run.directHost(name);
    const members = (await attempt(() => host.etcdHealth())).value?.members ?? [];
    const healthy = members.filter((member) => member.healthy);
    const own = members.filter((member) => member.name === nodeName);
    const asked = own.length > 0 ? own : members;
    if (!asked.some(({ version }) => version)) return [];
    return [{ host, isHealthy: asked.some((member) => member.healthy), peers: healthy.length }];
  });
  const rank = ({ isHealthy, peers }: Source): number => (isHealthy ? peers : 0);
  return (await Promise.all(found)).flat().sort((a, b) => rank(b) - rank(a));
}

/** Throws unless a restore would take it. */
async function requireUsable({ admin, member, survey }: StepContext, path: string, from: string): Promise<void> {
  const file = await admin.readSnapshot?.(path, keyPrefix(member));
  const doubt = file?.content && checkOrigin(file.content, survey);
  const problem = file?.damage ? `The file ${file.damage}.` : doubt && !doubt.ifAccepted && doubt.message;
  if (!problem) return;
  throw new StepError(`The snapshot of etcd from ${from} is of no use`, {
    details: [problem, `Delete ${path}, and keep your earlier snapshots.`],
    fix: "If etcd has lost its data, see `kuberoll run restore`.",
  });
}

export const snapshotEtcd = defineStep<NoArgs>({
  name: "snapshot_etcd",
  summary: "Save a snapshot of etcd, and verify it.",
  phase: "backup",
  args: noArgs,
  role: "task",
  effect: "prepares",
  worksOffline: true,
  changesNothing: true,
  typicalSeconds: () => 3,
  isNeeded: isFirstControlPlane,
  appliesTo: isFirstControlPlane,
  check({ survey: { etcd } }) {
    if (etcd.value?.members.some(({ version }) => version)) return [];
    const message = `No member of etcd answers, so there is no snapshot to take${etcd.error ? `: ${etcd.error}` : "."}`;
    const fix = "Get one running. If etcd has lost its data, see `kuberoll run restore`.";
    return [{ id: "etcd-unhealthy", severity: "blocker", subject: CLUSTER, message, fix }];
  },
  async apply(context) {
    const problems: StepError[] = [];
    for (const { host, isHealthy } of await sourcesOf(context)) {
      try {
        await saveSnapshot(context, host, undefined, (path) => requireUsable(context, path, host.name));
      } catch (error) {
        if (!(error instanceof StepError)) throw error;
        context.notice("warning", [`${error.message}.`, ...error.details].join(" "));
        problems.push(error);
        continue;
      }
      const doubt = `etcd is not healthy on ${host.name}, so its snapshot may lack the latest changes.`;
      if (!isHealthy) await note(context, "snapshot", doubt);
      return { changed: true };
    }
    throw problems[0] ?? new StepError("No member of etcd answers", { fix: "See `kuberoll status`." });
  },
});

export const archiveConfiguration = defineStep<NoArgs>({
  name: "archive_configuration",
  summary: "Save /etc/kubernetes.",
  phase: "backup",
  args: noArgs,
  role: "task",
  effect: "prepares",
  worksOffline: true,
  changesNothing: true,
  typicalSeconds: () => 1,
  async apply(context) {
    await saveConfiguration(context, undefined);
    const silent = context.survey.contacts.flatMap(({ host, failure }) => (failure ? host.name : []));
    if (silent.length > 0) await note(context, "unreached", `Nothing was saved from ${listOf(silent)}: no answer.`);
    return { changed: true };
  },
});
