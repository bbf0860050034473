import type { Draft } from "../../checks/findings.js";
import type { Finding } from "../../checks/types.js";
import type { SnapshotContent, SnapshotFile } from "../../host/etcd.js";
import { mapsAt, parseSecretDocuments, textAt } from "../../kube/yaml.js";
import { TOUCHED } from "../../survey/journal-entries.js";
import type { Survey } from "../../survey/types.js";
import { formatBytes, listOf } from "../../util/text.js";
import { type CheckContext, requireMember } from "../context.js";
import { anyReadingOf } from "../step.js";
import { consequencesOf } from "./consequences.js";
import { apiServerFlag, type EtcdMember, etcdMemberOn, etcdMembersOf, isFirstControlPlane } from "./members.js";
import { hasReached, isAsAsked, REPLACED, RESTORE, STAGE_SNAPSHOT, snapshotIn } from "./progress.js";
import { blocker, checkOrigin, checkVersions, describeLoss } from "./snapshot-checks.js";

type Context = CheckContext<{ src: string }>;

/** etcd makes two log files of 64 MB ahead of need. */
const LOG_BYTES = 128e6;

/** A member that is left out would go on with its own data. */
function missingMembers(snapshot: SnapshotContent, survey: Survey): Finding[] {
  const present = etcdMembersOf(survey);
  const live = survey.etcd.value?.members ?? [];
  const names = [
    ...live,
    ...snapshot.members.filter((it) => !present.some((own) => own.peerUrls[0] === it.peerUrls[0])),
  ]
    .map(({ name }) => name)
    .filter((name) => name !== "" && !present.some((own) => own.name === name));
  return [...new Set(names)].map((name) => {
    const isRunning = live.some((it) => it.name === name && it.version !== undefined);
    const finding = isRunning
      ? blocker(
          "etcd-member-missing",
          `etcd's member ${name} is running, but no control plane that answered is its host.`,
          "Add its host to the inventory and make it reachable, or shut it down for good.",
        )
      : blocker(
          "etcd-member-missing",
          `etcd has or had a member ${name}, and no control plane that answered is its host.`,
          `Bring its host back and into the inventory. If it is gone for good, take it out of the inventory and pass --accept etcd-member-missing:${name}.`,
          `etcd is restored without ${name}. Keep that host off until \`kubeadm reset\` has run there.`,
        );
    return { ...finding, subject: name };
  });
}

function otherRestore(survey: Survey): Finding[] {
  const begun = RESTORE.in(survey.unfinished);
  if (!begun || !TOUCHED.in(survey.unfinished)) return [];
  const what = begun.sha256 === snapshotIn(survey)?.sha256 ? "for other members" : "of another snapshot";
  if (isAsAsked(begun, survey)) return [];
  return [
    blocker(
      "run-altered",
      `The unfinished restore is ${what}. It began as \`${survey.unfinished?.command}\`.`,
      "To finish it, give it the same snapshot and control planes.",
      "The restore begins anew on every member, and sets aside whatever data they have now.",
    ),
  ];
}

function checkCluster({ survey, member }: Context, snapshot: SnapshotContent): Finding[] {
  if (hasReached(REPLACED, survey)) return [];
  const doubt = checkOrigin(snapshot, survey);
  if (doubt && !doubt.ifAccepted) return [doubt];
  return [
    ...(doubt ? [doubt] : []),
    ...otherRestore(survey),
    ...checkVersions(snapshot, survey),
    ...missingMembers(snapshot, survey),
    describeLoss(snapshot, member?.facts?.clock.hostTime ?? survey.takenAt),
    ...consequencesOf(snapshot, survey),
  ];
}

async function checkSpace({ host }: Context, { dataDir }: EtcdMember, { bytes }: SnapshotContent): Promise<Draft[]> {
  const [free = 0, needed] = [await host.freeBytes?.(dataDir), 2 * bytes + LOG_BYTES];
  if (free >= needed) return [];
  return [
    {
      id: "restore-no-space",
      severity: "blocker",
      message: `${dataDir} on ${host.name} has ${formatBytes(free)} free. The snapshot and its restored copy need ${formatBytes(needed)} beside the present data.`,
      fix: "Free some space there, or move the data of earlier restores (kuberoll-replaced-*) to another disk.",
      ifAccepted:
        "If the disk fills up, the restore fails before it stops anything, and a running member may fail too.",
    },
  ];
}

/** An API server that cannot decrypt what is stored never gets ready. */
async function checkKeys({ host, member }: Context, { encryptionKeys }: SnapshotContent): Promise<Draft[]> {
  if (encryptionKeys.length === 0) return [];
  const path = apiServerFlag(member, "encryption-provider-config");
  const file = path === undefined ? undefined : await host.readFile(path);
  const [config] = file ? parseSecretDocuments(file.content, file.path) : [];
  const providers = mapsAt(config, "resources").flatMap((resource) => mapsAt(resource, "providers"));
  const own = providers
    .flatMap((provider) => Object.entries(provider))
    .flatMap(([kind, settings]) =>
      [settings, ...mapsAt(settings, "keys")].map((it) => `${kind}:${textAt(it, "name")}`),
    );
  const lacking = encryptionKeys.filter((key) => !own.includes(key));
  if (lacking.length === 0) return [];
  return [
    {
      id: "snapshot-key-missing",
      severity: "blocker",
      message: `Objects in the snapshot are encrypted with ${listOf(lacking)}, which the API server on ${host.name} does not have${path ? ` in ${path}` : ""}.`,
      fix: "Add that key to its encryption configuration. The archive of /etc/kubernetes from the same backup has it.",
      ifAccepted: "The API server may not get ready until it has the key.",
    },
  ];
}

export async function checkRestore(context: Context): Promise<(Draft | Finding)[]> {
  const { host, hostName, survey, args } = context;
  const member = requireMember(context);
  const etcd = host.freeBytes ? etcdMemberOn(member) : "its backend cannot restore";
  if (typeof etcd === "string") {
    const fix =
      "kuberoll restores only stacked etcd, as kubeadm sets it up. For any other, follow etcd's own procedure.";
    return [
      { id: "restore-unsupported", severity: "blocker", message: `${hostName} cannot be restored: ${etcd}.`, fix },
    ];
  }
  const { content, damage = "could not be checked" } = anyReadingOf<SnapshotFile>(STAGE_SNAPSHOT, survey)?.value ?? {};
  const isFirst = isFirstControlPlane(context);
  if (!content) {
    const fix =
      "Give a whole snapshot, as `kuberoll run backup` or `etcdctl snapshot save` wrote it, and not compressed.";
    return isFirst ? [blocker("snapshot-damaged", `The file ${args?.src} ${damage}.`, fix)] : [];
  }
  const kubeletDown: Draft = {
    id: "restore-kubelet-down",
    severity: "blocker",
    message: `The kubelet on ${hostName} is not running, and etcd's restore tool runs as a static pod.`,
    fix: "Get it running: see `journalctl -u kubelet` there. If its certificate has expired, run `kuberoll run renew-certs`.",
  };
  return [
    ...(isFirst ? checkCluster(context, content) : []),
    ...(hasReached(REPLACED, survey)
      ? []
      : [
          ...(member.facts?.node.kubelet.active ? [] : [kubeletDown]),
          ...(await checkSpace(context, etcd, content)),
          ...(await checkKeys(context, content)),
        ]),
  ];
}
