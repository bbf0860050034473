import type { NodeFacts } from "../host/facts.js";
import type { RenderRequest } from "../host/types.js";
import { socketUrl } from "../kube/cri-socket.js";
import { type Doc, parseDocument, textAt, toYaml } from "../kube/yaml.js";
import { KuberollError } from "../util/errors.js";
import { manifestOf } from "./components.js";
import { sharedProxyVariables } from "./proxy-variables.js";
import type { Member } from "./types.js";

const ENDPOINT_ANNOTATION = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";

/** What makes kubeadm write a control plane's manifests as an upgrade would, but for patches. */
export function renderRequest(member: Member, node: NodeFacts | undefined, configuration: Doc): RenderRequest {
  const file = manifestOf(node?.manifests, "kube-apiserver");
  const annotation =
    file && textAt(parseDocument(file.content, file.path), "metadata", "annotations", ENDPOINT_ANNOTATION);
  const [, advertiseAddress, port] = annotation?.match(/^\[?(.+?)\]?:(\d+)$/) ?? [];
  if (!advertiseAddress)
    throw new KuberollError(`there is no kube-apiserver.yaml with the annotation ${ENDPOINT_ANNOTATION}`);
  const socket = node?.runtime.socket;
  return {
    clusterConfiguration: toYaml(configuration),
    initConfiguration: toYaml({
      apiVersion: configuration.apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress, bindPort: Number(port) },
      nodeRegistration: { name: member.nodeName, criSocket: socket && socketUrl(socket) },
    }),
    patches: [],
    proxyEnvironment: sharedProxyVariables(member),
  };
}
