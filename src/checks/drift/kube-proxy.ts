import { FIRST_MINOR_SKIPPING_ADDONS, stockKubeProxy } from "../../kube/addons.js";
import type { Workload } from "../../kube/types.js";
import type { Doc } from "../../kube/yaml.js";
import { minorOf } from "../../util/version.js";
import type { Subject } from "./compare.js";
import { containerObstacle, fromPodForm } from "./pod-form.js";
import { isRestartMark, POD_SPEC, strategicPatchOf, workloadForm } from "./workload-form.js";

const KUBE_PROXY = "kube-system/kube-proxy";

const PLACEMENT = ["nodeSelector", "affinity", "tolerations"];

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
