import { join } from "node:path";
import { expectedAddons } from "../../checks/drift/addons.js";
import { coreDnsGoesBackTo, etcdGoesBackTo, kubeProxyGoesBackTo } from "../../checks/rollback/bundled.js";
import { PACKAGE_NAMES } from "../../host/facts.js";
import type { Job } from "../../host/types.js";
import { readableBy, readClusterConfiguration } from "../../kube/kubeadm-config.js";
import { documentIn, toYaml } from "../../kube/yaml.js";
import { controlPlanesOf } from "../../survey/members.js";
import { PUSHED_FILES, pushedFolder } from "../../survey/pushed-binaries.js";
import { KuberollError } from "../../util/errors.js";
import type { HostOfPlay, StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { hasNewerKubeletFiles } from "../rollback/kubelet-files.js";
import { defineStep } from "../step.js";
import { askNewPrograms } from "./ask/index.js";
import { hasOutdated } from "./install.js";
import { keepKubelet } from "./kept-kubelet.js";
import { needsKubeadm } from "./kubeadm-need.js";
import { completeJob, needsKubelet } from "./packages.js";

async function pushBinaries(context: StepContext<NoArgs>, version: string): Promise<void> {
  const { settings, admin, host, run } = context;
  const { facts } = requireMember(context);
  if (!settings.binaryDir || facts?.node.install.kind !== "binary") return;
  const folder = pushedFolder(settings.binaryDir, version, facts.architecture);
  for (const file of PUSHED_FILES)
    await run.persist(() => host.pushBinary(version, file, admin.readFile(join(folder, file))));
}

function stageJob({ settings }: HostOfPlay, version: string): Job {
  return { kind: "stage", version, source: settings.binarySource };
}

async function download(context: StepContext<NoArgs>, version: string): Promise<void> {
  await pushBinaries(context, version);
  const job = stageJob(context, version);
  await completeJob(context, job, `the download of ${version}`, "Check its repository or mirror");
}

/** kubeadm judges all that it is given, and a refusal of the rest would read as a failed pull. */
function imageSettings(configuration: string, version: string): string {
  const { apiVersion, kind, imageRepository, etcd, dns, proxy } = readableBy(version, documentIn(configuration) ?? {});
  return toYaml({ apiVersion, kind, imageRepository, etcd, dns, proxy });
}

/** The images that the host will not run. The add-ons go back only with the control planes. */
function unneededImages(context: HostOfPlay): string[] {
  const { survey, path } = context;
  const target = requireTarget(context);
  const controlPlane = controlPlanesOf(survey).find(({ selected }) => selected);
  const needs = survey.goesBack
    ? {
        coredns: controlPlane && coreDnsGoesBackTo(survey, controlPlane, target),
        "kube-proxy": controlPlane && kubeProxyGoesBackTo(survey, target),
        etcd: etcdGoesBackTo(survey, requireMember(context), target),
        pause: false,
      }
    : { coredns: expectedAddons(survey, path).coreDns, "kube-proxy": survey.cluster.value?.addons.kubeProxy };
  return Object.entries(needs).flatMap(([name, isNeeded]) => (isNeeded ? [] : name));
}

export const stage = defineStep<NoArgs>({
  name: "stage",
  summary: "Download packages and images",
  phase: "prepare",
  args: noArgs,
  role: "upgrade",
  effect: "prepares",
  concurrency: (settings) => settings.downloadConcurrency,
  typicalSeconds: () => 25,
  isNeeded(context) {
    const { survey, hostName } = context;
    const isUnderWay =
      survey.unfinished?.inProgress.some(({ host }) => host === hostName) &&
      survey.unfinished.path.at(-1) === context.target;
    const hasLeftovers = survey.goesBack && (hasNewerKubeletFiles(context) || hasOutdated(context, PACKAGE_NAMES));
    return isUnderWay === true || hasLeftovers || needsKubelet(context) || needsKubeadm(context);
  },
  jobs: (context) => [stageJob(context, requireTarget(context))],
  async apply(context) {
    const version = requireTarget(context);
    // The survey's may be in a form that an earlier kubeadm on the path has replaced, and this one cannot read.
    const configuration = await readClusterConfiguration(context.api);
    if (!configuration) throw new KuberollError("kubeadm-config could not be read", { fix: "See `kuberoll status`." });

    await download(context, version);
    await completeJob(
      context,
      {
        kind: "pull-images",
        version,
        clusterConfiguration: imageSettings(configuration.text, version),
        skip: unneededImages(context),
      },
      "the pull of its images",
      "Check that it reaches the registry",
    );

    // kubeadm rewrites the kubelet's configuration, so the way back is secured before it runs.
    await keepKubelet(context);
    return { changed: true };
  },
  verify: (context) => askNewPrograms(context, (version) => download(context, version)),
});
