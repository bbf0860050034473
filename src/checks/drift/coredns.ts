import { isDeepStrictEqual } from "node:util";
import type { Workload } from "../../kube/types.js";
import { type Doc, mapAt, textAt } from "../../kube/yaml.js";
import type { Change } from "./changes.js";
import type { Subject } from "./compare.js";
import { containerObstacle, fromPodForm } from "./pod-form.js";
import { isRestartMark, POD_SPEC, strategicPatchOf, workloadForm } from "./workload-form.js";

export const COREDNS = "kube-system/coredns";
/** Before it, kuberoll applies CoreDNS's patches itself, once kubeadm has run. */
export const FIRST_MINOR_PATCHING_COREDNS = 31;

const CONTAINER = [...POD_SPEC, "containers", "coredns"];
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

export function coreDnsForm(deployment: Doc): Doc {
  return workloadForm(deployment, "coredns");
}

function isFromOlderKubeadm({ path, to }: Change, minor: number): boolean {
  const field = path.at(-1);
  if (field === "drop") return isDeepStrictEqual(to, ["all"]);
  if (field === "affinity") return to === undefined && minor <= 26;
  return field === "tolerations" && isDeepStrictEqual(to, [CRITICAL, onRole("master"), onRole("control-plane")]);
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
    isNoise: (change) => isRestartMark(change) || isFromOlderKubeadm(change, minor),
    isPending: () => false,
    obstacle({ path }) {
      if (path[1] === "selector") return "a Deployment's selector cannot be changed";
      if (!CONTAINER.every((key, at) => path[at] === key)) return undefined;
      const field = path.slice(CONTAINER.length);
      if (field[0] === "ports" && field[1]?.match(/^53\b/)) return "a patch cannot tell the two ports 53 apart";
      return containerObstacle(mapAt(coreDnsForm(plain), ...CONTAINER), field);
    },
    patches: (changes) => ({ strategic: strategicPatchOf(changes) }),
  };
}
