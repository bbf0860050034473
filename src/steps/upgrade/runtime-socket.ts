import type { NodeFacts } from "../../host/facts.js";
import { KUBELET_CONFIG, KUBELET_FLAGS, KUBELET_INSTANCE_CONFIG } from "../../host/facts.js";
import { DEFAULT_CRI_SOCKET, FIRST_MINOR_WITH_INSTANCE_CONFIG, socketPath } from "../../kube/cri-socket.js";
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

function endpointOf({ kubelet }: NodeFacts): string {
  const configured = textAt(documentIn(kubelet.config?.content), FIELD);
  return flagValue(kubelet.args, FLAG) || configured || DEFAULT_CRI_SOCKET;
}

/**
 * Does `runKubeadm` so that the kubelet keeps its container runtime. kubeadm takes the socket from instance-config.yaml,
 * and makes that file blank unless the socket is in its own flags. A blank one means containerd's.
 */
export async function keepingRuntimeSocket(context: StepContext, runKubeadm: () => Promise<void>): Promise<void> {
  const { host, hostName, journal } = context;
  const minor = minorOf(requireTarget(context));
  if (minor < FIRST_MINOR_WITH_INSTANCE_CONFIG) return runKubeadm();
  const [before, file] = await Promise.all([nodeFacts(context), host.readFile(KUBELET_INSTANCE_CONFIG)]);
  // Once kubeadm has run, the configuration no longer says what the running kubelet uses.
  const endpoint = await journal.remember(ENDPOINT, () => endpointOf(before));
  const socket = socketPath(endpoint);
  const instance = documentIn(file?.content);
  const flags = before.kubelet.unitFiles.find(({ path }) => path === KUBELET_FLAGS)?.content;
  const isMoved = !file && minor < FIRST_MINOR_NOT_MOVING_IT && flags?.includes(`--${FLAG}=`);
  if (!isMoved && socketPath(textAt(instance, FIELD) ?? "") !== socket) {
    const head = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };
    await host.writeFile(
      KUBELET_INSTANCE_CONFIG,
      toYaml({ ...head, ...instance, [FIELD]: endpoint.replace(/^\//, "unix:///") }),
      {
        mode: "644",
      },
    );
  }
  await runKubeadm();

  const after = await nodeFacts(context);
  const next = socketPath(
    endpointOf({
      ...after,
      kubelet: { ...after.kubelet, args: after.kubelet.nextArgs ?? after.kubelet.args },
    }),
  );
  if (next === socket) return;
  throw new StepError(
    `${hostName}: after kubeadm, the kubelet would look for its runtime at ${next}, not at ${socket}`,
    {
      fix: `Correct ${FIELD} in ${KUBELET_CONFIG}, and in the patch that set it. Then run the same command again.`,
    },
  );
}
