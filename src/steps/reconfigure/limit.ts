import type { Draft } from "../../checks/findings.js";
import { isReady } from "../../kube/objects.js";
import { nodesWithoutNetwork } from "../../survey/health.js";
import type { Member, Survey } from "../../survey/types.js";
import { InputError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import type { HostOfPlay } from "../context.js";
import { type Kind, SCHEMAS } from "./fields.js";
import type { Written } from "./file.js";

/** A ConfigMap speaks for all the nodes that it concerns, so it is changed only by a run that takes in all of them. */

function concerned({ members }: Survey, kind: Kind): Member[] {
  return members.filter(({ isControlPlane }) => isControlPlane || kind !== "ClusterConfiguration");
}

function leftOut(survey: Survey, kind: Kind): Member[] {
  return survey.outsideLimit?.size ? concerned(survey, kind).filter(({ selected }) => !selected) : [];
}

/** One control plane changes it for the cluster. */
export function storesIt({ survey, hostName }: HostOfPlay, kind: Kind): boolean {
  const first = survey.members.find(({ isControlPlane, selected, facts }) => isControlPlane && selected && facts);
  return first?.name === hostName && leftOut(survey, kind).length === 0;
}

export function refuseIfAllLeftOut(survey: Survey, documents: readonly Written[]): void {
  const isLeftOut = ({ kind }: Written): boolean =>
    leftOut(survey, kind).length > 0 &&
    (kind === "KubeProxyConfiguration" || !concerned(survey, kind).some(({ selected }) => selected));
  const [first] = documents;
  if (!first || !documents.every(isLeftOut)) return;
  const whom = first.kind === "KubeProxyConfiguration" ? "all nodes at once" : "nodes that --limit leaves out";
  throw new InputError(`${first.place(["kind"])} ${first.kind} is for ${whom}`, { fix: "Leave out --limit." });
}

/** A node that may never return holds nothing up: those that join in its place need the ConfigMap. */
function unreachedWarnings(survey: Survey, pending: readonly Written[]): Draft[] {
  const isMissed = ({ facts, node, nodeName }: Member): boolean =>
    !facts || (node !== undefined && !isReady(node) && !nodesWithoutNetwork(survey).has(nodeName));
  const missed = pending.some(({ kind }) => kind === "KubeletConfiguration") ? survey.members.filter(isMissed) : [];
  if (missed.length === 0) return [];
  return [
    {
      id: "reconfigure-limited",
      severity: "warning",
      message: `ConfigMap kubelet-config changes without ${listOf(missed.map(({ name }) => name))}. An upgrade would take the old settings there for a hand edit.`,
      fix: "Run the same command again once they can be reached.",
    },
  ];
}

export function limitWarnings(survey: Survey, pending: readonly Written[]): Draft[] {
  const left = pending.filter(({ kind }) => leftOut(survey, kind).length > 0);
  if (left.length === 0) return unreachedWarnings(survey, pending);
  const hosts = listOf([...new Set(left.flatMap(({ kind }) => leftOut(survey, kind).map(({ name }) => name)))]);
  return [
    {
      id: "reconfigure-limited",
      severity: "warning",
      message: `--limit leaves out ${hosts}, so nothing changes in ConfigMap ${listOf(left.map(({ kind }) => SCHEMAS[kind].configMap))}. An upgrade would take this host's change for a hand edit.`,
      fix: "To finish, run the same command without --limit.",
    },
  ];
}
