import type { Draft } from "../../checks/findings.js";
import { commandOf, flagValue } from "../../kube/flags.js";
import type { Member, Survey } from "../../survey/types.js";
import { type DeclaredPod, declaredPod, podKey } from "./manifest.js";
import { isKubeadmPod, isSamePod } from "./target.js";

/** The flags that say which host an API server or an etcd member is. */
const IDENTITY_FLAGS = [
  "advertise-address",
  "bind-address",
  "name",
  "advertise-client-urls",
  "initial-advertise-peer-urls",
  "listen-client-urls",
  "listen-peer-urls",
];
const EVERY_HOSTS = ["0.0.0.0", "::", "127.0.0.1", "::1", "localhost"];

function identitiesIn(manifest: string): string[] {
  const command = commandOf(manifest);
  return IDENTITY_FLAGS.flatMap((flag) => flagValue(command, flag)?.split(",") ?? [])
    .map((value) => (value.includes("://") ? value.replace(/^\w+:\/\/\[?|\]?(:\d+)?\/?$/g, "") : value))
    .filter((value) => !EVERY_HOSTS.includes(value));
}

function manifestOn({ facts }: Member, pod: DeclaredPod): string | undefined {
  return facts?.node.manifests.find(({ content }) => isSamePod(declaredPod(content), pod))?.content;
}

function namesOf({ nodeName, node }: Member): string[] {
  return [nodeName, ...(node?.status.addresses ?? []).map(({ address }) => address)];
}

function goesBy(member: Member, pod: DeclaredPod): string[] {
  return [...namesOf(member), ...identitiesIn(manifestOn(member, pod) ?? "")];
}

/** One of kubeadm's manifests is written for one control plane, and does harm on any other host. */
export function misplacement(pod: DeclaredPod, content: string, member: Member, { members }: Survey): Draft[] {
  if (!isKubeadmPod(pod)) return [];
  const draft = {
    id: "static-pod-misplaced",
    severity: "blocker",
    ifAccepted: "The manifest is installed there.",
  } as const;
  if (!member.isControlPlane && manifestOn(member, pod) === undefined) {
    const message = `${podKey(pod)} is part of the control plane, and ${member.name} is a worker.`;
    return [{ ...draft, message, fix: "Name the control plane that the manifest is for with --limit." }];
  }
  const own = goesBy(member, pod);
  for (const identity of identitiesIn(content).filter((one) => !own.includes(one))) {
    const owner = members.find((other) => goesBy(other, pod).includes(identity));
    if (!owner) continue;
    const message = `The manifest would have ${podKey(pod)} on ${member.name} go by ${identity}, which is ${owner.name}'s.`;
    const fix = "Give each control plane its own file, as with -e 'src={{ inventory_hostname }}.yaml', or use --limit.";
    return [{ ...draft, message, fix }];
  }
  return [];
}
