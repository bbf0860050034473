import { type HostFile, KUBELET_CONFIG, KUBELET_INSTANCE_CONFIG, kubeadmFlagsFile } from "../../host/facts.js";
import { DEFAULT_CRI_SOCKET, FIRST_MINOR_WITH_INSTANCE_CONFIG, socketPath, socketUrl } from "../../kube/cri-socket.js";
import { flagValue } from "../../kube/flags.js";
import { documentIn, textAt, toYaml } from "../../kube/yaml.js";
import { playEntry } from "../../survey/journal-entries.js";
import { minorOf } from "../../util/version.js";
import { requireTarget, type StepContext } from "../context.js";
import { StepError } from "../step-error.js";
import { nodeFacts } from "./packages.js";

const ENDPOINT = playEntry<string>("runtime-endpoint");
const FIELD = "containerRuntimeEndpoint";
const FLAG = "container-runtime-endpoint";
/** Until this minor kubeadm moves the socket out of its own flags, if the file is not there. */
const FIRST_MINOR_NOT_MOVING_IT = 37;

function endpointOf(args: readonly string[], config: HostFile | undefined): string {
  return flagValue(args, FLAG) || textAt(documentIn(config?.content), FIELD) || DEFAULT_CRI_SOCKET;
}

/**
 * Does `runKubeadm` so that the kubelet keeps its container runtime. kubeadm takes the socket from instance-config.yaml,
 * and makes that file blank unless the socket is in its own flags. A blank one means containerd's.
 */
export async function keepingRuntimeSocket(context: StepContext, runKubeadm: () => Promise<void>): Promise<void> {
  const { host, hostName, journal } = context;
  const minor = minorOf(requireTarget(context));
  if (minor < FIRST_MINOR_WITH_INSTANCE_CONFIG) return runKubeadm();
  const [{ kubelet: before }, file] = await Promise.all([nodeFacts(context), host.readFile(KUBELET_INSTANCE_CONFIG)]);
  // Once kubeadm has run, the configuration no longer says what the running kubelet uses.
  const endpoint = await journal.remember(ENDPOINT, () => endpointOf(before.args, before.config));
  const socket = socketPath(endpoint);
  const instance = documentIn(file?.content);
  const flags = kubeadmFlagsFile(before)?.content;
  const isMoved = !file && minor < FIRST_MINOR_NOT_MOVING_IT && flags?.includes(`--${FLAG}=`);
  if (!isMoved && socketPath(textAt(instance, FIELD) ?? "") !== socket) {
    const head = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };
    const content = toYaml({ ...head, ...instance, [FIELD]: socketUrl(endpoint) });
    await host.writeFile(KUBELET_INSTANCE_CONFIG, content, { mode: "644" });
  }
  await runKubeadm();

  const { kubelet: after } = await nodeFacts(context);
  const next = socketPath(endpointOf(after.nextArgs ?? after.args, after.config));
  if (next === socket) return;
  throw new StepError(
    `${hostName}: after kubeadm, the kubelet would look for its runtime at ${next}, not at ${socket}`,
    {
      fix: `Correct ${FIELD} in ${KUBELET_CONFIG}, and in the patch that set it. Then run the same command again.`,
    },
  );
}
