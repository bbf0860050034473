import { bundledWith } from "../../kube/releases/lookup.js";
import { supportedLag } from "../../kube/releases/skew.js";
import { hasManifestsShortOf, isKubeletShortOf, newestControlPlane } from "../../survey/direction.js";
import { controlPlanesOf } from "../../survey/members.js";
import { newestEver } from "../../survey/rollback-target.js";
import type { Survey } from "../../survey/types.js";
import { listOf } from "../../util/text.js";
import { minorOf, newest, seriesOf } from "../../util/version.js";
import { CLUSTER, perMember } from "../findings.js";
import type { CheckInput, Finding } from "../types.js";
/** Whether the versions that a rollback leaves, and those that it crosses, are safe. */

export const MINOR_DOWNGRADE = "minor-downgrade";

function crossing(survey: Survey, target: string): Finding[] {
  const [now, ever] = [newestControlPlane(survey) ?? target, newestEver(survey) ?? target];
  if (minorOf(now) <= minorOf(target)) return [];
  if (minorOf(ever) - minorOf(target) > 1) {
    const furthest = `1.${minorOf(ever) - 1}`;
    return [
      {
        id: "rollback-too-far",
        severity: "blocker",
        subject: CLUSTER,
        message: `The control plane has run ${seriesOf(ever)}, and ${seriesOf(target)} may not read what that has stored. It goes back one minor at most.`,
        fix: `Go no further than --to ${furthest}, or take back only workers, with --limit.`,
      },
    ];
  }
  return [
    {
      id: MINOR_DOWNGRADE,
      severity: "blocker",
      subject: CLUSTER,
      message: `The control plane would go from ${seriesOf(now)} back to ${seriesOf(target)}, which Kubernetes does not promise to work.`,
      fix: "If the trouble is on the workers, take back only those, with --limit.",
      ifAccepted: `The data is kept, and backed up first. Fields that ${seriesOf(target)} does not know are dropped from an object when it is next written.`,
    },
  ];
}

/** A dead worker counts too, since it may come back. */
function kubeletsLeftAhead({ survey, changing }: CheckInput, target: string): Finding[] {
  const moving = new Set(changing);
  const ahead = survey.members.filter((member) => !moving.has(member) && isKubeletShortOf(survey, member, target));
  if (ahead.length === 0) return [];
  return [
    {
      id: "kubelets-first",
      severity: "blocker",
      subject: CLUSTER,
      message: `No kubelet may be newer than an API server, and this run leaves ${listOf(ahead.map(({ name }) => name))} newer than v${target}.`,
      fix: "Include them, or leave the control planes out with --limit. Delete the Node of a machine that is gone.",
    },
  ];
}

function controlPlanesLeftAhead({ survey, changing }: CheckInput, target: string): Finding[] {
  const ahead = survey.members.filter((it) => hasManifestsShortOf(survey, it, target) && !changing.includes(it));
  return perMember(ahead, ({ name }) => [
    {
      id: "control-plane-left-out",
      severity: "blocker",
      message: `The controllers on ${name} would stay newer than the API servers that go back.`,
      fix: "Include every control plane in --limit, or none.",
    },
  ]);
}

function kubeletsTooFarBehind({ survey, changing }: CheckInput, target: string): Finding[] {
  const server = newestControlPlane(survey) ?? target;
  const most = supportedLag(target);
  const isTooFar = minorOf(server) - minorOf(target) > most;
  return perMember(isTooFar ? changing.filter((member) => isKubeletShortOf(survey, member, target)) : [], () => [
    {
      id: "version-skew",
      severity: "blocker",
      message: `Its kubelet would be more than ${most} minors behind the API server's ${seriesOf(server)}.`,
      fix: `Go no further than --to 1.${minorOf(server) - most}.`,
    },
  ]);
}

function etcdStays({ survey }: CheckInput, target: string): Finding[] {
  const running = newest(controlPlanesOf(survey).map(({ components }) => components.etcd));
  const earlier = bundledWith(survey.releases, target)?.etcd;
  if (!running || !earlier || minorOf(running) <= minorOf(earlier)) return [];
  return [
    {
      id: "etcd-stays",
      severity: "info",
      subject: CLUSTER,
      message: `etcd stays at ${running}, since ${seriesOf(earlier)} cannot read its data.`,
      fix: "Nothing. kubeadm leaves an etcd that is newer than its own.",
    },
  ];
}

export function checkRollbackVersions(input: CheckInput): Finding[] {
  const { survey, changing, path } = input;
  const [target] = path;
  if (!target) return [];
  if (!changing.some((member) => hasManifestsShortOf(survey, member, target)))
    return kubeletsTooFarBehind(input, target);
  return [
    ...crossing(survey, target),
    ...kubeletsLeftAhead(input, target),
    ...controlPlanesLeftAhead(input, target),
    ...etcdStays(input, target),
  ];
}
