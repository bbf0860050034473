import { RUNTIME_SETTING_LOST } from "../../checks/accept.js";
import type { Draft } from "../../checks/findings.js";
import type { ContainerdInstall } from "../../host/containerd.js";
import { parseImage } from "../../kube/images.js";
import { containersOf, keyOf } from "../../kube/objects.js";
import { groupBy } from "../../util/collections.js";
import { listOf } from "../../util/text.js";
import { seriesOf } from "../../util/version.js";
import type { HostOfPlay, PlanContext } from "../context.js";
import { choose, isListed, kubernetesOf } from "./choice.js";
import { foreseenLosses } from "./settings.js";

function lostSettings({ hostName }: HostOfPlay, { settings, configFile }: ContainerdInstall, to: string): Draft[] {
  if (!settings) {
    const message = `The containerd on ${hostName} cannot read ${configFile}, so it would not start again.`;
    const fix = "See `containerd config dump` on the host, and correct the file.";
    return [{ id: "runtime-config-invalid", severity: "blocker", message, fix }];
  }
  return [...groupBy(foreseenLosses(settings, to), ({ fix }) => fix)].map(([fix, alike]) => ({
    id: RUNTIME_SETTING_LOST,
    severity: "blocker",
    message: `containerd ${to} does not support ${listOf(alike.map(({ setting }) => setting))} as ${hostName} has it in ${configFile} or its imports.`,
    fix: `${fix}.`,
    ifAccepted:
      "Whatever the new containerd drops there is lost. A node that then cannot start a pod gets the old one back.",
  }));
}

function killsContainers({ hostName }: HostOfPlay, { killMode }: ContainerdInstall): Draft[] {
  if (["process", "none"].includes(killMode)) return [];
  return [
    {
      id: "runtime-kills-containers",
      severity: "blocker",
      message: `containerd's unit on ${hostName} has KillMode=${killMode}, so its restart ends every container there, static pods too.`,
      fix: "Set KillMode=process in a drop-in for containerd.service, and run `systemctl daemon-reload`.",
      ifAccepted: "The pods that a drain leaves on the node are restarted.",
    },
  ];
}

function schema1({ hostName, survey }: HostOfPlay, { schema1Images }: ContainerdInstall, to: string): Draft[] {
  if (to.startsWith("1.") || schema1Images.length === 0) return [];
  const uses = (survey.cluster.value?.pods ?? []).flatMap((pod) =>
    containersOf(pod).flatMap(({ image = "" }) =>
      schema1Images.includes(parseImage(image).fullName) ? { image, pod: keyOf(pod) } : [],
    ),
  );
  if (uses.length === 0) return [];
  const [images, pods] = [uses.map(({ image }) => image), uses.map(({ pod }) => pod)].map((all) =>
    listOf([...new Set(all)], 3),
  );
  return [
    {
      id: "image-schema-1",
      severity: "blocker",
      message: `containerd ${to} cannot pull ${images}, which ${hostName} got in Docker's schema 1. In use by ${pods}.`,
      fix: "Push it again with a current tool, or move to a newer image.",
      ifAccepted: "Those pods start only on nodes that have the image, and only if they do not pull it again.",
    },
  ];
}

function unlisted(context: HostOfPlay, to: string): Draft[] {
  if (isListed(context, to)) return [];
  return [
    {
      id: "runtime-unlisted",
      severity: "warning",
      message: `${context.hostName} gets containerd ${to}, which its makers do not list for Kubernetes ${seriesOf(kubernetesOf(context) ?? "")}.`,
      fix: "Read its release notes, or choose another with containerd_version.",
    },
  ];
}

/** What the plan can say. The new binary has its own say once it is staged. */
export function checkContainerd(context: PlanContext<{ version?: string } | undefined>): Draft[] {
  const { change, install, obstacle } = choose(context) ?? {};
  if (obstacle) return [obstacle];
  if (!change || !install) return [];
  return [
    ...lostSettings(context, install, change.to),
    ...killsContainers(context, install),
    ...schema1(context, install, change.to),
    ...unlisted(context, change.to),
  ];
}
