import { flagValue } from "../../kube/flags.js";
import { bundledWith } from "../../kube/releases/lookup.js";
import type { Workload } from "../../kube/types.js";
import { documentIn, mapAt, mapsAt, textAt, valueAt } from "../../kube/yaml.js";
import { apiServerCommand, mainContainer } from "../../survey/components.js";
import { clusterConfiguration } from "../../survey/configuration.js";
import { runEntry } from "../../survey/journal-entries.js";
import type { Survey } from "../../survey/types.js";
import { imageVersion, isOlder, plainVersion } from "../../util/version.js";

/**
 * Whose an add-on is. `own` is left as it is, and so is a CoreDNS that is `newer` than kubeadm's. Of Kubespray's
 * kube-proxy, and of one that was `redirected` to another API address, kuberoll moves only the image.
 */
export type AddonOwner = "kubeadm" | "kubespray" | "redirected" | "own" | "newer" | "removed";

export interface AddonOwners {
  kubeProxy: AddonOwner;
  coreDns: AddonOwner;
}

export const ADDON_OWNERS = runEntry<AddonOwners>("drift/addons");

export function movesOnlyImage(owner: AddonOwner | undefined): boolean {
  return owner === "kubespray" || owner === "redirected";
}

export function isKubespray({ members }: Survey): boolean {
  return members.some(({ facts }) => facts?.node.builder === "kubespray");
}

/** kubeadm points kube-proxy at `controlPlaneEndpoint` or, without one, at the API server's own address. */
function isRedirected(survey: Survey): boolean {
  const kubeconfig = survey.cluster.value?.configMaps["kube-proxy"]?.data?.["kubeconfig.conf"];
  const url = textAt(mapsAt(documentIn(kubeconfig), "clusters")[0], "cluster", "server");
  const server = url?.match(/^https:\/\/([^/]+)/)?.[1];
  const endpoint = textAt(clusterConfiguration(survey), "controlPlaneEndpoint");
  const expected = endpoint
    ? [endpoint]
    : survey.members.flatMap(({ facts }) => flagValue(apiServerCommand(facts?.node), "advertise-address") ?? []);
  const address = server?.replace(/^\[|\]?:\d+$/g, "");
  return server !== undefined && expected.length > 0 && !expected.some((one) => one === server || one === address);
}

export function coreDnsVersion({ cluster }: Survey): string | undefined {
  const pod = mapAt(cluster.value?.addons.coreDns, "spec", "template");
  return imageVersion(textAt(mainContainer(pod, "coredns"), "image"));
}

function wouldBeDowngraded(survey: Survey, path: readonly string[]): boolean {
  const running = coreDnsVersion(survey);
  const pinned = plainVersion(textAt(clusterConfiguration(survey), "dns", "imageTag"));
  // The path may begin with a release that the control plane has already, for the sake of its workers.
  const ahead = path.filter((version) => !isOlder(version, survey.cluster.value?.configuredVersion ?? version));
  return (
    running !== undefined &&
    ahead.some((version) => isOlder(pinned ?? bundledWith(survey.releases, version)?.coreDns, running))
  );
}

function ownerOf(survey: Survey, workload: Workload | undefined, name: string, section: string): AddonOwner {
  if (!workload) return "removed";
  const isSomeoneElses =
    workload.metadata.labels?.["app.kubernetes.io/managed-by"] === "Helm" ||
    valueAt(clusterConfiguration(survey), section, "disabled") === true ||
    !survey.cluster.value?.configMaps[name];
  if (isSomeoneElses) return "own";
  if (!isKubespray(survey)) return "kubeadm";
  return name === "kube-proxy" ? "kubespray" : "own";
}

/** Undefined while the API is down. */
export function surveyedOwners(survey: Survey, path: readonly string[]): AddonOwners | undefined {
  const addons = survey.cluster.value?.addons;
  if (!addons) return undefined;
  const kubeProxy = ownerOf(survey, addons.kubeProxy, "kube-proxy", "proxy");
  const coreDns = ownerOf(survey, addons.coreDns, "coredns", "dns");
  return {
    kubeProxy: kubeProxy === "kubeadm" && isRedirected(survey) ? "redirected" : kubeProxy,
    coreDns: coreDns === "kubeadm" && wouldBeDowngraded(survey, path) ? "newer" : coreDns,
  };
}

/** Whether the upgrade moves each add-on to the new version. For CoreDNS that depends on the `path`. */
export function expectedAddons(survey: Survey, path: readonly string[] = []): { kubeProxy: boolean; coreDns: boolean } {
  // An unfinished run may have been cut short while kubeadm had a removed add-on back.
  const owners = ADDON_OWNERS.in(survey.unfinished) ?? surveyedOwners(survey, path);
  return {
    kubeProxy: owners?.kubeProxy === "kubeadm" || movesOnlyImage(owners?.kubeProxy),
    coreDns: owners?.coreDns === "kubeadm",
  };
}
