import type { AppliedObject, HelmRevision, RemovedObject } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { listOf } from "../util/text.js";
import { skipped, unchecked } from "./findings.js";
import { controlPlaneEnters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkStoredApis(input: CheckInput): Finding[] {
  const { storedApis } = input.survey;
  if (!storedApis?.minors.some((minor) => controlPlaneEnters(input, minor))) return [];
  const { helm, applied } = storedApis;
  const goes = ({ minor }: RemovedObject): boolean => controlPlaneEnters(input, minor);
  const byRelease = groupBy(
    helm.value ?? [],
    ({ storage, namespace, release }) => `${storage} ${namespace}/${release}`,
  );
  return [
    ...(helm.error === undefined ? [] : [unchecked("Helm's releases for removed APIs", helm.error)]),
    ...(applied.error === undefined ? [] : [skipped("kubectl's annotations for removed APIs", applied.error)]),
    // One upgrade of a release cures all its revisions, and the one that it starts from comes first.
    ...[...byRelease.values()].flatMap((revisions) => revisions.flatMap((it) => helmFindings(it, goes)).slice(0, 1)),
    ...(applied.value ?? []).filter(goes).map(appliedFinding),
  ];
}

function describe(objects: readonly RemovedObject[]): string {
  return [...groupBy(objects, ({ apiVersion, minor }) => `${apiVersion}, which is gone in 1.${minor}`)]
    .map(([api, alike]) => `${listOf(alike.map(({ kind, name }) => `${kind} ${name}`))} as ${api}`)
    .join("; ");
}

function helmFindings(revision: HelmRevision, goes: (object: RemovedObject) => boolean): Finding[] {
  const { namespace, release, number, status, storage, startsUpgrade, error } = revision;
  const subject = `${namespace}/${release}`;
  const which = `Helm release ${subject} (revision ${number}, ${status})`;
  if (error !== undefined) return [skipped(`${which} for removed APIs`, error, subject)];
  const [manifest, hooks] = [revision.manifest.filter(goes), revision.hooks.filter(goes)];
  if (manifest.length + hooks.length === 0) return [];
  const holds = [manifest.length > 0 && describe(manifest), hooks.length > 0 && `in its hooks, ${describe(hooks)}`];
  const finding = {
    id: "removed-api-helm",
    subject,
    message: `${which} holds ${holds.filter(Boolean).join(" and, ")}.`,
  };
  const command = `${storage === "secret" ? "" : `HELM_DRIVER=${storage} `}helm upgrade ${release} CHART -n ${namespace}`;
  const upgrade = `a chart that uses a newer version: \`${command}\`, with your values.`;
  if (!startsUpgrade || manifest.length === 0) {
    const fix = `Helm can still upgrade it afterwards, but may fail to uninstall or test it until then. Upgrade it to ${upgrade}`;
    return [{ ...finding, severity: "warning", fix }];
  }
  return [
    {
      ...finding,
      severity: "blocker",
      fix: `While that API is still served, upgrade the release to ${upgrade}`,
      ifAccepted:
        "Its objects stay, but Helm can neither upgrade nor uninstall it until its record is rewritten, as the mapkubeapis plugin does.",
    },
  ];
}

function appliedFinding({ apiVersion, kind, name, namespace, minor, servedAs }: AppliedObject): Finding {
  const fullName = namespace ? `${namespace}/${name}` : name;
  return {
    id: "removed-api-applied",
    severity: "warning",
    subject: `${kind.toLowerCase()}/${fullName}`,
    message: `${kind} ${fullName} was last applied as ${apiVersion}, which is gone in 1.${minor}. The object stays, but that manifest will no longer apply.`,
    fix: `Change its manifest to ${servedAs}, and \`kubectl apply\` it again.`,
  };
}
