import { isDeepStrictEqual } from "node:util";
import type { Workload } from "../kube/types.js";
import { type Change, mergePatchOf } from "./changes.js";
import type { Subject } from "./compare.js";
import { type Doc, mapAt, textAt, valueAt, withValue } from "./documents.js";
import { containerObstacle, fromPodForm, repositoryOf, toPodForm } from "./pod-form.js";

export const COREDNS = "kube-system/coredns";
/** Before it, kuberoll applies CoreDNS's patches itself, once kubeadm has run. */
export const FIRST_MINOR_PATCHING_COREDNS = 31;

const POD = ["spec", "template", "spec"];
const CONTAINER = [...POD, "containers", "coredns"];
const LABELS = { "k8s-app": "kube-dns" };
const CRITICAL = { key: "CriticalAddonsOnly", operator: "Exists" };
const onRole = (role: string): Doc => ({ key: `node-role.kubernetes.io/${role}`, effect: "NoSchedule" });

function imageOf(configuration: Doc): string {
  const shared = textAt(configuration, "imageRepository") ?? "registry.k8s.io";
  const inherited = ["registry.k8s.io", "k8s.gcr.io"].includes(shared) ? `${shared}/coredns` : shared;
  return `${textAt(configuration, "dns", "imageRepository") ?? inherited}/coredns`;
}

/** What kubeadm deploys. It cannot be asked: before 1.32 it prints this only for a default configuration. */
export function stockCoreDns(configuration: Doc): Doc {
  const sameApp = { matchExpressions: [{ key: "k8s-app", operator: "In", values: ["kube-dns"] }] };
  const apart = { weight: 100, podAffinityTerm: { labelSelector: sameApp, topologyKey: "kubernetes.io/hostname" } };
  const container = {
    name: "coredns",
    image: imageOf(configuration),
    imagePullPolicy: "IfNotPresent",
    args: ["-conf", "/etc/coredns/Corefile"],
    resources: { limits: { memory: "170Mi" }, requests: { cpu: "100m", memory: "70Mi" } },
    volumeMounts: [{ name: "config-volume", mountPath: "/etc/coredns", readOnly: true }],
    ports: [
      { name: "dns", containerPort: 53, protocol: "UDP" },
      { name: "dns-tcp", containerPort: 53, protocol: "TCP" },
      { name: "metrics", containerPort: 9153, protocol: "TCP" },
    ],
    livenessProbe: {
      httpGet: { path: "/health", port: 8080 },
      initialDelaySeconds: 60,
      timeoutSeconds: 5,
      failureThreshold: 5,
    },
    readinessProbe: { httpGet: { path: "/ready", port: 8181 } },
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { add: ["NET_BIND_SERVICE"], drop: ["ALL"] },
      readOnlyRootFilesystem: true,
    },
  };
  const pod = {
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    containers: [container],
    dnsPolicy: "Default",
    nodeSelector: { "kubernetes.io/os": "linux" },
    priorityClassName: "system-cluster-critical",
    serviceAccountName: "coredns",
    tolerations: [CRITICAL, onRole("control-plane")],
    volumes: [
      { name: "config-volume", configMap: { name: "coredns", items: [{ key: "Corefile", path: "Corefile" }] } },
    ],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "coredns", namespace: "kube-system", labels: LABELS },
    spec: {
      selector: { matchLabels: LABELS },
      strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1 } },
      template: { metadata: { labels: LABELS }, spec: pod },
    },
  };
}

/** Leaves out what kubeadm keeps (replicas) and what is only the bookkeeping of Kubernetes and its tools. */
export function coreDnsForm(deployment: Doc): Doc {
  let form = toPodForm({ metadata: { labels: valueAt(deployment, "metadata", "labels") }, spec: deployment.spec });
  for (const path of [
    ["spec", "replicas"],
    [...POD, "serviceAccount"],
    [...POD, "restartPolicy"],
  ]) {
    form = withValue(form, path, undefined);
  }
  return withValue(form, [...CONTAINER, "image"], repositoryOf(valueAt(form, ...CONTAINER, "image")));
}

function isFromOlderKubeadm({ path, to }: Change, minor: number): boolean {
  const field = path.at(-1);
  if (field === "drop") return isDeepStrictEqual(to, ["all"]);
  if (field === "affinity") return to === undefined && minor <= 26;
  return field === "tolerations" && isDeepStrictEqual(to, [CRITICAL, onRole("master"), onRole("control-plane")]);
}

export function coreDnsPatch(changes: readonly Change[]): Doc {
  return fromPodForm(mergePatchOf(changes));
}

export function coreDnsSubject(deployment: Workload, configuration: Doc, minor: number): Subject {
  const plain = stockCoreDns(configuration);
  return {
    target: "corednsdeployment",
    label: COREDNS,
    plain,
    live: { ...deployment },
    patchable: true,
    form: coreDnsForm,
    readable: fromPodForm,
    isNoise: (change) =>
      (change.path.at(-2) === "annotations" && /(restartedAt|cattle\.io\/timestamp)$/.test(change.path.at(-1) ?? "")) ||
      isFromOlderKubeadm(change, minor),
    isPending: () => false,
    obstacle({ path }) {
      if (path[1] === "selector") return "a Deployment's selector cannot be changed";
      if (!CONTAINER.every((key, at) => path[at] === key)) return undefined;
      const field = path.slice(CONTAINER.length);
      if (field[0] === "ports" && field[1]?.match(/^53\b/)) return "a patch cannot tell the two ports 53 apart";
      return containerObstacle(mapAt(coreDnsForm(plain), ...CONTAINER), field);
    },
    patches: (changes) => ({ strategic: coreDnsPatch(changes) }),
  };
}
