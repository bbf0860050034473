import type { Inventory } from "../../ansible/inventory/types.js";
import type { Finding } from "../../checks/types.js";
import type { Survey } from "../../survey/types.js";
import { listOf } from "../../util/text.js";
import { stepOf } from "../host-tasks.js";
import { hostsOfPlay, nonNodes } from "../play-hosts.js";
import type { Play } from "../playbook/types.js";

/** Whether each play reaches the hosts that it names. */

function checkPlay(play: Play, inventory: Inventory, survey: Survey): Finding[] {
  const named = hostsOfPlay(play, inventory, survey).map(({ name }) => name);
  const selected = named.filter((name) => !survey.outsideLimit?.has(name));
  // A cluster may well have no workers, and --limit is how one leaves them or the control planes out.
  if (selected.length === 0 && !/kuberoll_(workers|control_planes)/.test(play.hosts)) {
    return [
      {
        id: "play-without-hosts",
        severity: "warning",
        subject: play.name,
        message: `The play at ${play.source} does not run: ${play.hosts} has no host${named.length > 0 ? " within --limit" : ""}.`,
        fix: "If it must run, add its hosts to the inventory or to --limit.",
      },
    ];
  }

  const steps = play.tasks.map(stepOf);
  const forNodes = steps.find((step) => !step.anyHost);
  const others = nonNodes(survey);
  const left = selected.filter((name) => others.has(name));
  const losesNothing = left.length < selected.length && !steps.some((step) => step.anyHost);
  if (!forNodes || left.length === 0 || losesNothing) return [];
  return [
    {
      id: "play-skips-hosts",
      severity: "blocker",
      subject: play.name,
      message: `The play at ${play.source} cannot run on ${listOf(left)}: ${forNodes.name} needs a node of the cluster.`,
      fix: "Give the hosts that are not nodes a play of their own, or take them out of its hosts.",
      ifAccepted: `None of its tasks runs on ${listOf(left)}.`,
    },
  ];
}

export function checkPlays(plays: readonly Play[], inventory: Inventory, survey: Survey): Finding[] {
  return plays.flatMap((play) => checkPlay(play, inventory, survey));
}
