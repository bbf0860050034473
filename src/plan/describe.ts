import type { Foreseen } from "../checks/drain-forecast.js";
import { expectedAddons } from "../checks/drift/addons.js";
import { coreDnsGoesBackTo, etcdGoesBackTo, kubeProxyGoesBackTo } from "../checks/rollback/bundled.js";
import { addonVersion } from "../kube/addons.js";
import { clusterConfigurationOf } from "../kube/kubeadm-config.js";
import { keyOf } from "../kube/objects.js";
import { disrupts } from "../steps/step.js";
import { isShortOf } from "../survey/direction.js";
import type { UnfinishedRun } from "../survey/journal.js";
import { controlPlanesOf } from "../survey/members.js";
import { CONTROL_PLANE_COMPONENTS, type Member, type Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { plural } from "../util/text.js";
import { isOlder } from "../util/version.js";
import { bundledChange } from "./bundled-versions.js";
import { foreseeCommands } from "./commands.js";
import { estimateSeconds, soakSeconds } from "./estimate.js";
import { changesNothing } from "./playbook/traits.js";
import type { PlanRequest } from "./request.js";
import {
  goesOut,
  type HostPlay,
  hostPlaysOf,
  membersOf,
  type Schedule,
  type ScheduledPlay,
  willRun,
  willUpgrade,
} from "./schedule-types.js";
import type { Scope } from "./scope.js";
import { type LeftBehind, PLAN_FORMAT, type Plan, type PlanNode, type PlanStep, type VersionChange } from "./types.js";
import { originOf, wayBackFrom } from "./way-back.js";

export interface PlanParts extends Foreseen {
  request: PlanRequest;
  survey: Survey;
  scope: Scope;
  path: readonly string[];
  schedule: Schedule;
  onFailure?: ScheduledPlay;
}

function stepsOf({ request, survey, path, schedule, findings }: PlanParts): PlanStep[] {
  const { withCommands, edits } = request;
  const commands = withCommands ? foreseeCommands(schedule, { survey, path, findings, edits }) : undefined;
  return schedule.flatMap((play) =>
    hostPlaysOf(play).flatMap((hostPlay) =>
      hostPlay.tasks
        .filter((planned) => planned.pending)
        .map((planned, at, { length }) => {
          const { step, name, task, hook, guest, description, seconds } = planned;
          return {
            host: hostPlay.hostName,
            step: step.name,
            name,
            play: play.name,
            version: play.version,
            ...description,
            when: task.when.length > 0 ? task.when.join(" and ") : undefined,
            hook,
            with: guest?.playbook.name,
            once: task.runOnce || undefined,
            estimatedSeconds: Math.round(seconds + (at === length - 1 ? soakSeconds(hostPlay) : 0)),
            commands: commands?.get(planned),
          };
        }),
    ),
  );
}

function versionsOf(member: Member, { survey, request }: PlanParts, path: readonly string[]): VersionChange[] {
  const target = path.at(-1);
  const change = (component: string, from: string | undefined): VersionChange => ({
    component,
    from,
    to: target && isShortOf(survey, from, target) ? target : undefined,
  });
  if (!member.isControlPlane) return [change("kubelet", member.kubeletVersion)];
  const components = CONTROL_PLANE_COMPONENTS.map((component) => change(component, member.components[component]));
  const { etcd } = member.components;
  const ahead = path.filter((version) => components.some(({ from }) => isOlder(from, version)));
  const etcdChange =
    ahead.length > 0 && !survey.goesBack
      ? bundledChange("etcd", etcd, { survey, path: ahead, member, edits: request.edits })
      : {
          component: "etcd",
          from: etcd,
          to: survey.goesBack && target ? etcdGoesBackTo(survey, member, target) : undefined,
        };
  return [change("kubelet", member.kubeletVersion), ...components, ...(etcd ? [etcdChange] : [])];
}

function nodesOf(parts: PlanParts): PlanNode[] {
  const { survey, schedule, path, podsToMove } = parts;
  const inOrder = schedule.toSorted((a, b) => Number(b.disruptive) - Number(a.disruptive)).flatMap(hostPlaysOf);
  const changing = new Set(changesNothing(parts.request.playbook) ? [] : inOrder.flatMap(({ member }) => member ?? []));
  const podsByNode = groupBy(podsToMove, (pod) => pod.spec.nodeName);
  return [...new Set([...changing, ...survey.members])].map((member) => ({
    host: member.name,
    node: member.nodeName,
    role: member.isControlPlane ? "control-plane" : "worker",
    changes: changing.has(member),
    versions: versionsOf(member, parts, changing.has(member) ? path : []),
    podsToMove: (podsByNode.get(member.nodeName) ?? []).map(keyOf),
  }));
}

function addonsGoingBack({ survey, path: [target] }: PlanParts, changing: readonly Member[]): VersionChange[] {
  const member = changing.find(({ isControlPlane }) => isControlPlane);
  const addons = survey.cluster.value?.addons;
  if (!target || !addons || !member) return [];
  return [
    { component: "kube-proxy", from: addonVersion(addons.kubeProxy), to: kubeProxyGoesBackTo(survey, target) },
    { component: "coredns", from: addonVersion(addons.coreDns), to: coreDnsGoesBackTo(survey, member, target) },
  ].filter(({ to }) => to);
}

function addonsOf({ survey, path, request }: PlanParts, hostPlays: readonly HostPlay[]): VersionChange[] {
  const target = path.at(-1);
  const addons = survey.cluster.value?.addons;
  const upgraded = new Set(
    hostPlays
      .filter((hostPlay) => hostPlay.member?.isControlPlane && willUpgrade(hostPlay, "manifests"))
      .map(({ member }) => member),
  );
  const member = [...upgraded].at(-1);
  if (!target || !addons || !member) return [];
  // kubeadm leaves the add-ons to the last control plane.
  if (
    controlPlanesOf(survey).some(
      (member) => !upgraded.has(member) && isOlder(member.components["kube-apiserver"], target),
    )
  )
    return [];
  const expected = expectedAddons(survey, path);
  return [
    ...(expected.kubeProxy ? [{ component: "kube-proxy", from: addonVersion(addons.kubeProxy), to: target }] : []),
    ...(expected.coreDns
      ? [
          bundledChange("coredns", addonVersion(addons.coreDns), {
            survey,
            path: [target],
            member,
            edits: request.edits,
          }),
        ]
      : []),
  ];
}

function unavailabilityOf({ survey, scope }: PlanParts, hostPlays: readonly HostPlay[]): string[] {
  const disturbed = hostPlays.filter(({ tasks }) => tasks.some(({ pending, step }) => pending && disrupts(step)));
  const onControlPlanes = disturbed.filter(({ member }) => member?.isControlPlane);
  const controlPlanes = controlPlanesOf(survey).length;
  const sentences: string[] = [];
  if (onControlPlanes.length > 0 && controlPlanes === 1) {
    const times = onControlPlanes.length > 1 ? `, up to ${onControlPlanes.length} times` : "";
    sentences.push(
      `With one control plane, the API is away for a minute or more while its static pods restart${times}. Running pods keep serving, but nothing is scheduled or scaled meanwhile.`,
    );
  } else if (onControlPlanes.length > 0) {
    sentences.push(
      `One of the ${controlPlanes} control planes is away at a time. Requests that are under way on it may fail.`,
    );
  }
  if (hostPlays.some((hostPlay) => willRun(hostPlay, "replaces-etcd"))) {
    sentences.push(
      "Every control plane stops at once, so the API is away for a minute or more. Running pods keep serving meanwhile.",
    );
  }
  if (hostPlays.some(goesOut)) {
    sentences.push(
      `${scope.maxUnavailable === 1 ? "One node" : `Up to ${plural(scope.maxUnavailable, "worker")}`} at a time will be cordoned.`,
    );
  }
  return sentences;
}

function leftBehindBy(survey: Survey, scope: Scope, target: string | undefined): LeftBehind[] {
  const eligible = new Set(scope.eligible);
  const givenUp = new Set(scope.givenUp);
  const reasonFor = (member: Member): string => {
    if (givenUp.has(member)) return member.facts ? "accepted as dead" : "accepted as unreachable or dead";
    if (!member.host) return "in no inventory";
    return member.selected ? "not reached" : "outside --limit";
  };
  return survey.members
    .filter(
      (member) =>
        !eligible.has(member) && (target ? isShortOf(survey, member.kubeletVersion, target) : givenUp.has(member)),
    )
    .map((member) => ({ host: member.name, version: member.kubeletVersion, reason: reasonFor(member) }));
}

function standingOf({ startedAt, startedBy, inProgress }: UnfinishedRun): Plan["resumes"] {
  return { startedAt, startedBy, stoppedAt: inProgress };
}

/** The schedule as plain data. */
export function describePlan(parts: PlanParts): Plan {
  const { survey, scope, path, schedule } = parts;
  const hostPlays = schedule.flatMap(hostPlaysOf);
  const changing = membersOf(hostPlays);
  const origin = originOf(survey, changing, path.at(-1));
  const endpoint = clusterConfigurationOf(survey.cluster.value?.configMaps["kubeadm-config"])?.endpoint;
  return {
    format: PLAN_FORMAT,
    createdAt: new Date(survey.takenAt).toISOString(),
    playbook: parts.request.playbook.name,
    with: parts.request.with?.length ? parts.request.with.map(({ name }) => name) : undefined,
    cluster: { id: survey.clusterId, endpoint: endpoint ?? survey.members[0]?.facts?.node.apiServer },
    ...origin,
    goesBack: survey.goesBack || undefined,
    path: [...path],
    wayBack: wayBackFrom(survey, parts.request, { ...origin, path: [...path] }),
    nodes: nodesOf(parts),
    addons: survey.goesBack ? addonsGoingBack(parts, changing) : addonsOf(parts, hostPlays),
    workloads: parts.workloads,
    unavailable: unavailabilityOf(parts, hostPlays),
    maxUnavailable: scope.maxUnavailable,
    estimatedSeconds: estimateSeconds(schedule),
    leftBehind: leftBehindBy(survey, scope, path.at(-1)),
    resumes: survey.unfinished && standingOf(survey.unfinished),
    replaces: survey.replaced && standingOf(survey.replaced),
    findings: parts.findings,
    steps: stepsOf(parts),
    onFailure: parts.onFailure && stepsOf({ ...parts, schedule: [parts.onFailure] }),
  };
}
