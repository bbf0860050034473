import { posix } from "node:path";
import { commandLineOf, flagValue } from "../../kube/flags.js";
import { type Doc, documentIn, mapsAt, textAt } from "../../kube/yaml.js";
import { apiServerCommand, mainContainer, manifestOf } from "../../survey/components.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Member, Survey } from "../../survey/types.js";
import { InputError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { imageVersion, isOlder } from "../../util/version.js";
import type { HostOfPlay } from "../context.js";

/** A member of stacked etcd, as its manifest describes it. */
export interface EtcdMember {
  host: string;
  name: string;
  peerUrls: string[];
  /** On the host. */
  dataDir: string;
  /** Absent if its image's tag does not tell. */
  version?: string;
  pod: Doc;
  container: Doc;
}

/** With any of these, etcd would not start from just what a restore puts in its data folder. */
const REFUSED_FLAGS = ["wal-dir", "config-file", "force-new-cluster"];
const FIRST_WITH_BUMP = "3.5.10";

function onHost(pod: Doc, container: Doc, path: string): string | undefined {
  const [mount] = mapsAt(container, "volumeMounts")
    .map((it) => ({ it, below: posix.relative(textAt(it, "mountPath") ?? "/", path) }))
    .filter(({ below }) => !below.startsWith(".."))
    .sort((a, b) => a.below.length - b.below.length);
  const volume = mapsAt(pod, "spec", "volumes").find(({ name }) => name === mount?.it.name);
  const root = textAt(volume, "hostPath", "path");
  return mount && root && posix.resolve(root, textAt(mount.it, "subPath") ?? "", mount.below);
}

/** Text says why it cannot be restored. */
export function etcdMemberOn({ name: host, facts }: Member): EtcdMember | string {
  const pod = documentIn(manifestOf(facts?.node.manifests, "etcd")?.content);
  const container = mainContainer(pod, "etcd");
  if (!pod || !container) return "it has no static pod of etcd, as when etcd is external or a service of the host";
  const command = commandLineOf(container);
  const refused = REFUSED_FLAGS.find((flag) =>
    command.some((word) => word === `--${flag}` || (word.startsWith(`--${flag}=`) && !word.endsWith("=false"))),
  );
  if (refused) return `its etcd is run with --${refused}`;
  const [name, peers, inPod] = ["name", "initial-advertise-peer-urls", "data-dir"].map((it) => flagValue(command, it));
  if (!name || !peers || !inPod) return "its etcd lacks --name, --initial-advertise-peer-urls or --data-dir";
  const dataDir = onHost(pod, container, inPod);
  if (!dataDir) return `its etcd's ${inPod} is not a folder of the host`;
  const version = imageVersion(textAt(container, "image"));
  return { host, name, peerUrls: peers.split(","), dataDir, version, pod, container };
}

export function etcdMembersOf(survey: Survey): EtcdMember[] {
  return controlPlanesOf(survey)
    .map(etcdMemberOn)
    .filter((member) => typeof member !== "string");
}

/** As etcd's `--initial-cluster`. */
export function initialCluster(members: readonly EtcdMember[]): string {
  return members
    .flatMap(({ name, peerUrls }) => peerUrls.map((url) => `${name}=${url}`))
    .sort()
    .join(",");
}

/** One whose version nothing tells is taken to be recent. */
export function runsOlderThan({ version }: EtcdMember, than: string): boolean {
  return version !== undefined && isOlder(version, than);
}

export function canBumpRevision(members: readonly EtcdMember[]): boolean {
  return !members.some((member) => runsOlderThan(member, FIRST_WITH_BUMP));
}

export function apiServerFlag(member: Member | undefined, name: string): string | undefined {
  return flagValue(apiServerCommand(member?.facts?.node), name);
}

export function keyPrefix(member: Member | undefined): string {
  return apiServerFlag(member, "etcd-prefix") ?? "/registry";
}

/** What concerns all members is the first one's task, so that no batch or question can come between them. */
export function isFirstControlPlane({ survey, member }: HostOfPlay): boolean {
  return member !== undefined && member === controlPlanesOf(survey).find(({ selected }) => selected);
}

export function refusePartialRestore({ survey }: HostOfPlay): void {
  const left = controlPlanesOf(survey).flatMap(({ name, selected }) => (selected ? [] : name));
  if (left.length === 0) return;
  throw new InputError(`A restore takes every member of etcd, and --limit leaves out ${listOf(left)}`, {
    fix: "Use --limit only to leave out workers.",
  });
}
