import type { Site } from "../../host/backend.js";
import type { ReleaseData } from "../../kube/releases/schema.js";
import { blockersOf } from "../../plan/prepare.js";
import type { PlanRequest } from "../../plan/request.js";
import { copyCluster } from "../../plan/saved/copy.js";
import type { ClusterCopy } from "../../plan/saved/copy-schema.js";
import { withEveryMinor } from "../../plan/skipped-minors.js";
import type { Plan } from "../../plan/types.js";
import type { RunRequest } from "../../run/context.js";
import { takeControl } from "../../run/control.js";
import type { RunEvent, RunIo, RunSummary } from "../../run/events.js";
import { runPrepared } from "../../run/runner.js";
import { BlockedError } from "../../util/errors.js";
import { loadPlaybook } from "../load-playbook.js";
import { planRun } from "../plan.js";
import { withTarget } from "../target.js";
import { type Availability, followAvailability } from "./availability.js";
import { nameStandIns, openCopy, SELECTED } from "./fake-copy.js";
import { checkFaults, type Fault, faultStriker } from "./faults.js";
import { standInGuests, standInPlaybook } from "./stand-ins.js";

/** With one of these, the survey is not a whole and steady picture of one cluster. */
const SPOILS_THE_COPY = new Set([
  "api-down",
  "duplicate-host",
  "host-key",
  "host-unreachable",
  "login-refused",
  "no-control-plane",
  "not-kubeadm",
  "other-cluster",
  "run-in-progress",
  "sudo-refused",
]);

export interface RehearsalInput {
  /** The real cluster's. */
  plan: Plan;
  copy: ClusterCopy | undefined;
  releases?: ReleaseData;
  keepEdits?: boolean;
  everyMinor?: boolean;
  faults?: readonly Fault[];
}

export interface Rehearsal {
  summary: RunSummary;
  availability: Availability[];
}

export async function readRehearsalInput(site: Site, request: PlanRequest): Promise<RehearsalInput> {
  const prepared = await planRun(site, withTarget(request, site.inventory));
  return {
    plan: prepared.plan,
    copy: copyCluster(prepared, site.inventory),
    releases: site.releases,
    keepEdits: request.edits?.keepEdits,
  };
}

function usableCopy({ plan, copy }: RehearsalInput): ClusterCopy {
  const spoilers = blockersOf(plan).filter(({ id }) => SPOILS_THE_COPY.has(id));
  if (copy && spoilers.length === 0) return copy;
  const reasons = spoilers.length > 0 ? spoilers : plan.findings.filter(({ id }) => SPOILS_THE_COPY.has(id));
  throw new BlockedError("The cluster could not be copied, so there is nothing to rehearse on", {
    details: reasons.slice(0, 20).map(({ id, subject, message }) => `${id} (${subject}): ${message}`),
    fix: reasons[0]?.fix ?? "See `kuberoll status`.",
  });
}

/**
 * Runs the plan on the copy, past its blockers, and touches nothing real. There is no result when there is nothing
 * to do.
 */
export async function rehearse(input: RehearsalInput, emit: RunIo["emit"]): Promise<Rehearsal | undefined> {
  const { plan, faults = [], keepEdits = false } = input;
  const copy = usableCopy(input);
  checkFaults(faults, plan);
  if (plan.steps.length === 0) return undefined;

  const { world, site } = await openCopy(copy, plan, input.releases);
  const availability = followAvailability(world);
  const strike = faultStriker(world, faults);
  const io: RunIo = {
    emit(event: RunEvent): void {
      // The fake's backups exist nowhere, and what its commands print says nothing of the real ones.
      if (event.type === "backup" || event.type === "output" || event.type === "action") return;
      emit(event.type === "run-finished" ? { ...event, summary: { ...event.summary, backups: [] } } : event);
      for (const notice of strike(event)) emit(notice);
    },
  };
  const command = "kuberoll rehearse";
  const playbook = plan.playbook === "upgrade" ? loadPlaybook("upgrade") : standInPlaybook(plan, copy);
  const request: RunRequest = {
    playbook: input.everyMinor ? withEveryMinor(playbook) : playbook,
    with: standInGuests(plan, copy),
    to: plan.path.at(-1),
    path: plan.path,
    limit: SELECTED,
    accept: copy.accept,
    edits: { keepEdits },
    backupDir: "/rehearsal",
  };
  try {
    const prepared = await planRun(site, request);
    nameStandIns(prepared.schedule, copy);
    // The copy's own findings would be about the fake's hosts.
    prepared.plan = { ...plan, resumes: undefined };
    const control = await takeControl(site, prepared.survey, command, io);
    const summary = await runPrepared(control, prepared, request, command, io).finally(() => control.release());
    return { summary: { ...summary, backups: [] }, availability: availability() };
  } finally {
    await site.close();
  }
}
