import { posix } from "node:path";
import { commandLineOf } from "../../../kube/flags.js";
import { isReady } from "../../../kube/objects.js";
import { Collection, systemPath } from "../../../kube/paths.js";
import type { Program } from "../../../kube/releases/schema.js";
import { createOwnPod, deleteTestPod, TEST_RESOURCES } from "../../../kube/test-pod.js";
import type { ContainerStatus, Pod } from "../../../kube/types.js";
import { type Doc, mapAt, mapsAt } from "../../../kube/yaml.js";
import { mainContainer } from "../../../survey/components.js";
import { SECOND } from "../../../util/duration.js";
import { attempt } from "../../../util/reading.js";
import { requireMember, type StepContext } from "../../context.js";
import { waitAtMost } from "../../waiting.js";
import { type Answer, answerOf } from "./answer.js";

/** The programs that come as images are asked in a pod, since every runtime can run one. */

export type ImageProgram = Exclude<Program, "kubelet" | "kubeadm">;

export interface Candidate {
  program: ImageProgram;
  /** Its static pod, or its DaemonSet's template. */
  pod: Doc;
}

const NO_KUBECONFIG = "--kubeconfig=/no-kubeconfig";
const WRITE_CONFIG = "--write-config-to=/dev/null";
const PLANTED = /--etcd-servers(?!-)|no-kubeconfig|write-config-to/;
const NO_START = /^(ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainer)/;

/** Each is left without its way to the cluster's data, or is told to end once it has read its settings. */
const DISARMED: Record<ImageProgram, (command: string[]) => string[]> = {
  etcd: (command) => [...command, "--version"],
  "kube-apiserver": (command) =>
    command.filter((word, at) => !/^--etcd.servers(=|$)/.test(word) && !/^--etcd.servers$/.test(command[at - 1] ?? "")),
  "kube-controller-manager": (command) => [...command, NO_KUBECONFIG, "--secure-port=0"],
  "kube-scheduler": (command) => [...command, NO_KUBECONFIG, "--secure-port=0", WRITE_CONFIG],
  "kube-proxy": (command) => [...command, WRITE_CONFIG],
};

/** Behind a wrapper, such as a shell, a program cannot be kept from starting. */
export function isPlain({ program, pod }: Candidate): boolean {
  return posix.basename(commandLineOf(mainContainer(pod, program))[0] ?? "") === program;
}

/** A container with the files that the program reads, all read-only, and no privileges. */
function partsOf({ program, pod }: Candidate, at: number): { container: Doc; volumes: Doc[] } {
  const main = mainContainer(pod, program) ?? {};
  const isWanted = (volume: Doc): boolean => program !== "etcd" && (program !== "kube-proxy" || "configMap" in volume);
  const volumes = mapsAt(pod, "spec", "volumes").filter(isWanted);
  const mounts = mapsAt(main, "volumeMounts").filter(({ name }) => volumes.some((volume) => volume.name === name));
  const renamed = (item: Doc): Doc => ({
    ...item,
    name: `v${at}-${volumes.findIndex(({ name }) => name === item.name)}`,
  });
  const { runAsUser, runAsGroup, seLinuxOptions } = {
    ...mapAt(pod, "spec", "securityContext"),
    ...mapAt(main, "securityContext"),
  };
  const container = {
    name: `${program}-${at}`,
    image: main.image,
    imagePullPolicy: main.imagePullPolicy,
    command: DISARMED[program](commandLineOf(main)),
    env: main.env,
    volumeMounts: mounts.map((mount) => ({ ...renamed(mount), readOnly: true })),
    resources: { ...TEST_RESOURCES, limits: { ...TEST_RESOURCES.limits, memory: "256Mi" } },
    securityContext: { runAsUser, runAsGroup, seLinuxOptions, allowPrivilegeEscalation: false },
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
  return { container, volumes: volumes.map(renamed) };
}

function answerIn(program: ImageProgram, { terminated, waiting }: ContainerStatus["state"] = {}): Answer | undefined {
  const { reason = "", message = "" } = terminated ?? waiting ?? {};
  if (reason === "Completed" || reason === "Error")
    return answerOf(program, { code: terminated?.exitCode ?? 0, output: message }, PLANTED);
  return terminated || NO_START.test(reason) ? { program, unasked: message || reason } : undefined;
}

export async function askInPod(context: StepContext, candidates: readonly Candidate[]): Promise<Answer[]> {
  const { api, admin, settings, run } = context;
  const { node, nodeName } = requireMember(context);
  const unasked = (why: string): Answer[] => candidates.map(({ program }) => ({ program, unasked: why }));
  if (!node || !isReady(node)) return unasked("its Node is not Ready");
  if (!settings.testPod) return unasked("kuberoll_test_pod is false");
  const name = `kuberoll-trial-${admin.uniqueId()}`;
  const parts = candidates.map(partsOf);
  let pod: Pod | undefined;
  const answers = (): (Answer | undefined)[] =>
    candidates.map(({ program }, at) =>
      answerIn(program, pod?.status.containerStatuses?.find((status) => status.name === `${program}-${at}`)?.state),
    );
  let why: string | undefined;
  async function awaited(): Promise<string | undefined> {
    pod = await api.find<Pod>(systemPath(Collection.pods, name));
    if (!pod || pod.status.phase === "Failed") why = `the pod did not run (${pod?.status.reason ?? "it was deleted"})`;
    return why || answers().every(Boolean) ? undefined : "the new control plane programs to read their settings";
  }
  try {
    const refused = await createOwnPod(api, name, {
      nodeName,
      // It listens on nothing, and so needs no network plugin.
      hostNetwork: true,
      restartPolicy: "Never",
      securityContext: {
        supplementalGroups: candidates.flatMap(
          ({ pod }) => mapAt(pod, "spec", "securityContext").supplementalGroups ?? [],
        ),
      },
      containers: parts.map(({ container }) => container),
      volumes: parts.flatMap(({ volumes }) => volumes),
    });
    why = refused?.message;
    if (!refused && (await waitAtMost(context, awaited, settings.readyTimeoutMs, SECOND / 4)))
      why = "the pod did not end in time";
  } finally {
    await attempt(() => deleteTestPod(run.directApi, name));
  }
  return candidates.map(({ program }, at) => answers()[at] ?? { program, unasked: why });
}
