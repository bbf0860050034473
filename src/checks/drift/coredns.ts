import { isDeepStrictEqual } from "node:util";
import { CRITICAL, onRole, stockCoreDns } from "../../kube/addons.js";
import type { Workload } from "../../kube/types.js";
import { type Doc, mapAt } from "../../kube/yaml.js";
import type { Change } from "./changes.js";
import type { Subject } from "./compare.js";
import { containerObstacle, fromPodForm } from "./pod-form.js";
import { isRestartMark, POD_SPEC, strategicPatchOf, workloadForm } from "./workload-form.js";

const COREDNS = "kube-system/coredns";

const CONTAINER = [...POD_SPEC, "containers", "coredns"];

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
