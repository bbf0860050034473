import type { Workload } from "../../kube/types.js";
import { type Doc, textAt } from "../../kube/yaml.js";
import { minorOf } from "../../util/version.js";
import { FIRST_MINOR_SKIPPING_ADDONS } from "./addons.js";
import type { Subject } from "./compare.js";
import { containerObstacle, fromPodForm } from "./pod-form.js";
import { isRestartMark, POD_SPEC, strategicPatchOf, workloadForm } from "./workload-form.js";

const KUBE_PROXY = "kube-system/kube-proxy";
/** Before it, kuberoll applies kube-proxy's patches itself, and has kubeadm skip the add-on where it can. */
export const FIRST_MINOR_PATCHING_KUBE_PROXY = 37;

const LABELS = { "k8s-app": "kube-proxy" };
const PLACEMENT = ["nodeSelector", "affinity", "tolerations"];

/** What kubeadm deploys, with the API's defaults filled in. */
export function stockKubeProxy(configuration: Doc): Doc {
  const container = {
    name: "kube-proxy",
    image: `${textAt(configuration, "imageRepository") ?? "registry.k8s.io"}/kube-proxy`,
    imagePullPolicy: "IfNotPresent",
    command: [
      "/usr/local/bin/kube-proxy",
      "--config=/var/lib/kube-proxy/config.conf",
      "--hostname-override=$(NODE_NAME)",
    ],
    env: [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
    securityContext: { privileged: true },
    volumeMounts: [
      { name: "kube-proxy", mountPath: "/var/lib/kube-proxy" },
      { name: "xtables-lock", mountPath: "/run/xtables.lock" },
      { name: "lib-modules", mountPath: "/lib/modules", readOnly: true },
    ],
  };
  const pod = {
    containers: [container],
    dnsPolicy: "ClusterFirst",
    hostNetwork: true,
    nodeSelector: { "kubernetes.io/os": "linux" },
    priorityClassName: "system-node-critical",
    serviceAccountName: "kube-proxy",
    tolerations: [{ operator: "Exists" }],
    volumes: [
      { name: "kube-proxy", configMap: { name: "kube-proxy" } },
      { name: "xtables-lock", hostPath: { path: "/run/xtables.lock", type: "FileOrCreate" } },
      { name: "lib-modules", hostPath: { path: "/lib/modules" } },
    ],
  };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "kube-proxy", namespace: "kube-system", labels: LABELS },
    spec: {
      selector: { matchLabels: LABELS },
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
      template: { metadata: { labels: LABELS }, spec: pod },
    },
  };
}

export function kubeProxyForm(daemonSet: Doc): Doc {
  return workloadForm(daemonSet, "kube-proxy");
}

export function kubeProxySubject(daemonSet: Workload, configuration: Doc, versions: readonly string[]): Subject {
  const isRewritten = versions.some((version) => minorOf(version) < FIRST_MINOR_SKIPPING_ADDONS);
  return {
    target: "kubeproxydaemonset",
    label: KUBE_PROXY,
    plain: stockKubeProxy(configuration),
    live: { ...daemonSet },
    patchable: true,
    form: kubeProxyForm,
    readable: fromPodForm,
    // Its proxy variables are kept without being asked for.
    isNoise: (change) =>
      isRestartMark(change) || (change.path.at(-3) === "env" && /_proxy$/i.test(change.path.at(-2) ?? "")),
    isPending: () => false,
    obstacle({ path }) {
      if (path[1] === "selector") return "a DaemonSet's selector cannot be changed";
      const [field = "", container, ...inner] = path.slice(POD_SPEC.length);
      if (isRewritten && PLACEMENT.includes(field)) {
        return `kubeadm before 1.32 would first run it on every node. If it is to run on none, delete ConfigMap ${KUBE_PROXY}`;
      }
      return field === "containers" && container === "kube-proxy" ? containerObstacle({}, inner) : undefined;
    },
    patches: (changes) => ({ strategic: strategicPatchOf(changes) }),
  };
}
