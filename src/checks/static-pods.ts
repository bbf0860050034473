import { basename } from "node:path";
import { MANIFESTS_DIR, type NodeFacts } from "../host/facts.js";
import { isMirror, isReady } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { documentIn, valueAt } from "../kube/yaml.js";
import { COMPONENTS } from "../survey/components.js";
import { hasNoNetworkPlugin, isDown } from "../survey/health.js";
import type { Member, Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { MINUTE } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { type Draft, perHost, perMember } from "./findings.js";
import { hasExpiredCertificate, involved } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

/** After its API server restarts, a kubelet may report readiness only at its next periodic sync. */
const REPORTING_LAG_MS = 2 * MINUTE;

export function checkStaticPods(input: CheckInput): Finding[] {
  const { survey } = input;
  const members = involved(input);
  const awaitsNetwork = hasNoNetworkPlugin(survey);
  const mirrors = groupBy(survey.cluster.value?.pods.filter(isMirror) ?? [], ({ spec }) => spec.nodeName);
  const reporting = members.filter(
    (member) => survey.cluster.value && !isDown(member, awaitsNetwork) && !hasExpiredCertificate(member),
  );
  return [
    ...perHost(members, (node, { name }) => [
      ...strayFiles(node),
      ...missingManifests(node, survey.movedAway?.get(name)),
    ]),
    ...perMember(reporting, (member) => unreadyPods(member, mirrors.get(member.nodeName) ?? [], awaitsNetwork, survey)),
  ];
}

function strayFiles({ manifests }: NodeFacts): Draft[] {
  const byPod = groupBy(manifests, ({ content }) => {
    const metadata = valueAt(documentIn(content), "metadata");
    return valueAt(metadata, "name") && `${valueAt(metadata, "namespace") ?? "default"}/${valueAt(metadata, "name")}`;
  });
  return [...byPod].flatMap(([pod, files]): Draft[] => {
    if (!pod) return [];
    const component = COMPONENTS.find((name) => pod === `kube-system/${name}`);
    const own = component
      ? `${component}.yaml`
      : files.map(({ path }) => basename(path)).sort((a, b) => a.length - b.length)[0];
    const strays = files.filter((file) => basename(file.path) !== own).map(({ path }) => path);
    if (strays.length === 0) return [];
    return [
      {
        id: "stray-manifest",
        severity: component || new Set(files.map(({ content }) => content)).size > 1 ? "blocker" : "warning",
        message: `${listOf(strays)} defines static pod ${pod}, as ${own} does. The kubelet reads every file there, so it may run the stray copy and ignore a change to ${own}.`,
        fix: `Move the copy out of ${MANIFESTS_DIR}.`,
        ifAccepted: component
          ? "kubeadm may wait five minutes for a pod that never changes, and then fail."
          : "A restarted kubelet may run the other copy.",
      },
    ];
  });
}

function missingManifests(
  { isControlPlane, manifests, kubeadmBackups }: NodeFacts,
  movedAway: readonly string[] = [],
): Draft[] {
  if (!isControlPlane) return [];
  const present = new Set(manifests.map(({ path }) => basename(path)));
  return COMPONENTS.flatMap((component): Draft[] => {
    const file = `${component}.yaml`;
    const backup = kubeadmBackups.find((path) => path.endsWith(`/${file}`));
    if (present.has(file) || (component === "etcd" && !backup)) return [];
    const message = `${MANIFESTS_DIR}/${file} is missing`;
    if (backup && movedAway.includes(backup)) {
      const restored = `${message}: this run's kubeadm was interrupted. The run puts back ${backup} first.`;
      return [{ id: "manifest-missing", severity: "warning", message: restored, fix: "Nothing." }];
    }
    const gone =
      component === "etcd"
        ? "etcd runs elsewhere now, delete that backup"
        : "not, write it anew with `kubeadm init phase control-plane`";
    const fix = backup
      ? `If a kubeadm that was cut short moved it to ${backup}, copy that back: check first that its image is the one that last ran. If ${gone}.`
      : "Restore it from a backup, or with `kubeadm init phase control-plane`.";
    return [{ id: "manifest-missing", severity: "blocker", message: `${message}.`, fix }];
  });
}

function stateOf(pod: Pod): string {
  const state = pod.status.containerStatuses?.find(({ ready }) => !ready)?.state;
  return state?.waiting?.reason ?? state?.terminated?.reason ?? "not ready";
}

function hasJustStarted({ status }: Pod, now: number): boolean {
  return (status.containerStatuses ?? []).some(
    ({ restartCount, state }) => !restartCount && now - Date.parse(state?.running?.startedAt ?? "") < REPORTING_LAG_MS,
  );
}

function unreadyPods(
  { name, nodeName, components }: Member,
  mirrors: readonly Pod[],
  awaitsNetwork: boolean,
  { takenAt: now, answering }: Survey,
): Draft[] {
  const essential = new Set(Object.keys(components).map((component) => `${component}-${nodeName}`));
  const problems = new Map([...essential].map((pod) => [pod, "not known to the API"]));
  for (const pod of mirrors) {
    if (isReady(pod) || (awaitsNetwork && !essential.has(pod.metadata.name))) problems.delete(pod.metadata.name);
    else problems.set(pod.metadata.name, stateOf(pod));
  }
  for (const pod of answering ?? []) problems.delete(pod);
  const starting = new Set(mirrors.filter((pod) => hasJustStarted(pod, now)).map(({ metadata }) => metadata.name));
  return [...problems].map(([pod, state]) => ({
    id: "static-pod-unready",
    severity: essential.has(pod) ? "blocker" : "warning",
    message: `Static pod ${pod} on ${name} is unhealthy: ${state}.`,
    fix: starting.has(pod)
      ? "It has just started, and its kubelet can take over a minute to report it ready. Try again then."
      : "Read its log and the kubelet's on that host, and repair it.",
    ...(essential.has(pod) && {
      ifAccepted: "The run goes on, and fails if the pod does not become ready.",
      transient: true,
    }),
  }));
}
