import { attempt } from "../util/reading.js";
import { type ApiClient, type ApiReader, statusOf } from "./client.js";
import type { LiveCluster } from "./live-cluster.js";
import { isTestPod, TEST_POD_LABEL } from "./objects.js";
import { Collection, inNamespace, objectPath, SYSTEM_NAMESPACE, systemPath } from "./paths.js";
import type { KubeObject, Node, Pod } from "./types.js";

/** The pod with which a node shows that it can start one. It runs the runtime's own pause image, and pulls nothing. */

const USUAL_IMAGE = "registry.k8s.io/pause:3.10";
const NOBODY = 65535;
const IMAGE_TROUBLE = /^(ErrImage|ImagePull)/;

export async function pauseImageOn(api: ApiReader, nodeName: string): Promise<string> {
  const node = await api.find<Node>(objectPath(Collection.nodes, { name: nodeName }));
  const names = node?.status.images?.flatMap(({ names }) => names ?? []) ?? [];
  return names.find((name) => /\/pause:[^@]+$/.test(name)) ?? USUAL_IMAGE;
}

export const TEST_RESOURCES = { requests: { cpu: "0", memory: "0" }, limits: { cpu: "1", memory: "64Mi" } };

type Refusal = { status: number; message: string };

/** A short-lived pod, which any later run or `abort` knows to delete. Returns the API's refusal, if it gives one. */
export async function createOwnPod(api: ApiClient, name: string, given: object): Promise<Refusal | undefined> {
  const spec = {
    tolerations: [{ operator: "Exists" }],
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 0,
    ...given,
  };
  const metadata = { name, namespace: SYSTEM_NAMESPACE, labels: { [TEST_POD_LABEL]: "true" } };
  const path = inNamespace(Collection.pods, SYSTEM_NAMESPACE);
  const response = await api.send({ method: "POST", path, body: { apiVersion: "v1", kind: "Pod", metadata, spec } });
  const { status } = response;
  const { reason, message = `status ${status}` } = statusOf(response);
  return status < 300 || reason === "AlreadyExists" ? undefined : { status, message };
}

/** The pod meets the `restricted` Pod Security Standard. */
export function createTestPod(
  api: ApiClient,
  name: string,
  nodeName: string,
  image: string,
): Promise<Refusal | undefined> {
  const container = {
    name: "pause",
    image,
    imagePullPolicy: "Never",
    resources: TEST_RESOURCES,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const securityContext = { runAsNonRoot: true, runAsUser: NOBODY, seccompProfile: { type: "RuntimeDefault" } };
  return createOwnPod(api, name, { nodeName, containers: [container], securityContext });
}

/** A kubelet asks for the image only once the runtime has started the sandbox and the network plugin has given it an address. */
export function hasStarted({ status }: Pod): boolean {
  const states = status.containerStatuses?.map(({ state }) => state) ?? [];
  return states.some((state) => state?.running || (status.podIP && IMAGE_TROUBLE.test(state?.waiting?.reason ?? "")));
}

/** The kubelet's latest complaint about it. */
export async function complaintsAbout(api: ApiReader, name: string): Promise<string[]> {
  const selector = encodeURIComponent(`involvedObject.name=${name},type=Warning`);
  const path = `${inNamespace(Collection.events, SYSTEM_NAMESPACE)}?fieldSelector=${selector}`;
  const { value } = await attempt(() => api.list<KubeObject & { message?: string }>(path));
  return value?.items.slice(-1).flatMap(({ message }) => message ?? []) ?? [];
}

/** With no grace period it goes at once, also from a node that can no longer stop it. */
export async function deleteTestPod(api: ApiClient, name: string): Promise<void> {
  await api.send({ method: "DELETE", path: `${systemPath(Collection.pods, name)}?gracePeriodSeconds=0` });
}

/** For those that a killed run left. */
export async function deleteTestPods(api: ApiClient, cluster: LiveCluster): Promise<void> {
  for (const { metadata } of [...cluster.pods()].filter(isTestPod)) await deleteTestPod(api, metadata.name);
}
