import { leaves } from "../../checks/situation.js";
import { flagValue } from "../../kube/flags.js";
import { textAt, valueAt } from "../../kube/yaml.js";
import { apiServerCommand } from "../../survey/components.js";
import { clusterConfiguration } from "../../survey/configuration.js";
import { newestControlPlane } from "../../survey/direction.js";
import { requireMember, requireTarget, type StepContext } from "../context.js";
import { editFile } from "./edit-file.js";

const KUBECONFIG = "/etc/kubernetes/kubelet.conf";
const FIRST_MINOR_REPORTING_LOCALLY = 33;

const isIPv6 = (host: string): boolean => /^[^[]*:.*:/.test(host);

/** From 1.33 kubeadm points a control plane's kubelet at its own API server, in place of the cluster's endpoint. */
export async function moveEndpointBack(context: StepContext): Promise<boolean> {
  const { survey } = context;
  const [{ facts }, target] = [requireMember(context), requireTarget(context)];
  const configuration = clusterConfiguration(survey);
  const endpoint = textAt(configuration, "controlPlaneEndpoint");
  const command = apiServerCommand(facts?.node);
  const [address, port = "6443"] = [flagValue(command, "advertise-address"), flagValue(command, "secure-port")];
  const isKubeadmsWork =
    facts?.node.builder !== "kubespray" &&
    leaves([target], newestControlPlane(survey), FIRST_MINOR_REPORTING_LOCALLY) &&
    valueAt(configuration, "featureGates", "ControlPlaneKubeletLocalMode") !== true;
  if (!isKubeadmsWork || !endpoint || !address) return false;
  const urlOf = (host: string): string => `https://${isIPv6(host) ? `[${host}]` : host}`;
  const shared = /:\d+$/.test(endpoint) && !isIPv6(endpoint) ? urlOf(endpoint) : `${urlOf(endpoint)}:${port}`;
  return editFile(context, KUBECONFIG, (text) =>
    text.replace(`server: ${urlOf(address)}:${port}\n`, `server: ${shared}\n`),
  );
}
