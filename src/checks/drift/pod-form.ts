import { MERGE_KEYS } from "../../kube/patches.js";
import { parseQuantity } from "../../kube/quantity.js";
import { type Doc, mapsAt, valueAt } from "../../kube/yaml.js";
import { isPlainMap } from "../../util/collections.js";
import { withoutTag } from "../../util/version.js";

/** Kubernetes fills these in, so leaving one out and writing it are the same. */
const DEFAULTS = new Map<string, unknown>([
  ["defaultMode", 0o644],
  ["failureThreshold", 3],
  ["initialDelaySeconds", 0],
  ["maxSurge", "25%"],
  ["periodSeconds", 10],
  ["progressDeadlineSeconds", 600],
  ["protocol", "TCP"],
  ["readOnly", false],
  ["revisionHistoryLimit", 10],
  ["schedulerName", "default-scheduler"],
  ["scheme", "HTTP"],
  ["successThreshold", 1],
  ["terminationGracePeriodSeconds", 30],
  ["terminationMessagePath", "/dev/termination-log"],
  ["terminationMessagePolicy", "File"],
  ["timeoutSeconds", 1],
  ["type", ""],
  ["value", ""],
]);
const FREE_MAPS = ["labels", "annotations", "nodeSelector", "matchLabels"];
const SAME_AS_ABSENT_WHEN_EMPTY = [...FREE_MAPS, "resources", "requests", "limits", "securityContext", "status"];
export const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"];
/** From 1.34 kubeadm names the ports that its probes use. */
const PROBE_PORTS = ["probe-port", "liveness-probe", "readiness-probe"];

const BINARY_UNITS = ["", "Ki", "Mi", "Gi", "Ti"];

/** One spelling for each amount: kubeadm turns a patch's `0.5` into `500m`. */
function quantity(value: unknown): unknown {
  const thousandths = Math.round(parseQuantity(String(value)) * 1000);
  if (thousandths === 0) return /^[0.]+[a-z]*$/i.test(String(value)) ? "0" : value;
  if (thousandths % 1000 !== 0) return `${thousandths}m`;
  const power = BINARY_UNITS.findLastIndex((_, at) => (thousandths / 1000) % 1024 ** at === 0);
  return `${thousandths / 1000 / 1024 ** power}${BINARY_UNITS[power]}`;
}

function withNumberedProbes(container: Doc): Doc {
  const ports = mapsAt(container, "ports");
  const result: Doc = { ...container, ports: ports.filter(({ name }) => !PROBE_PORTS.includes(String(name))) };
  for (const field of PROBES) {
    const [probe, request] = [container[field], valueAt(container, field, "httpGet")];
    if (!isPlainMap(probe) || !isPlainMap(request)) continue;
    const port = ports.find(({ name }) => name === request.port)?.containerPort ?? request.port;
    result[field] = { ...probe, httpGet: { ...request, port } };
  }
  return result;
}

function reduce(value: unknown, field: string): unknown {
  const mergeKey = MERGE_KEYS.get(field);
  if (Array.isArray(value)) {
    if (value.length === 0) return undefined;
    if (!mergeKey) return value.map((item) => reduce(item, ""));
    return Object.fromEntries(
      value.filter(isPlainMap).map((item) => {
        const { [mergeKey]: key, ...rest } = field === "containers" ? withNumberedProbes(item) : item;
        const protocol = field === "ports" && (item.protocol ?? "TCP") !== "TCP" ? `/${item.protocol}` : "";
        return [`${key}${protocol}`, reduce(rest, "")];
      }),
    );
  }
  if (!isPlainMap(value)) return value === null || DEFAULTS.get(field) === value ? undefined : value;
  const entries = Object.entries(value)
    .map(([key, item]): [string, unknown] => {
      if (FREE_MAPS.includes(field)) return [key, item];
      if (field === "fieldRef" && key === "apiVersion") return [key, undefined];
      return [key, field === "requests" || field === "limits" ? quantity(item) : reduce(item, key)];
    })
    .filter(([, item]) => item !== undefined);
  return entries.length === 0 && SAME_AS_ABSENT_WHEN_EMPTY.includes(field) ? undefined : Object.fromEntries(entries);
}

/** A pod or Deployment with one spelling for each meaning, and its merged lists as maps, so that order is nothing. */
export function toPodForm(doc: Doc): Doc {
  return reduce(doc, "") as Doc;
}

/** Turns the maps back into lists. A null entry becomes a strategic patch's order to delete it. */
export function fromPodForm(doc: Doc): Doc {
  const restore = ([field, value]: [string, unknown]): [string, unknown] => {
    const mergeKey = MERGE_KEYS.get(field);
    if (!isPlainMap(value)) return [field, value];
    if (!mergeKey) return [field, fromPodForm(value)];
    const items = Object.entries(value).map(([key, item]) => ({
      [mergeKey]: field === "ports" ? Number.parseInt(key, 10) : key,
      ...(isPlainMap(item) ? fromPodForm(item) : { $patch: "delete" }),
    }));
    return [field, items];
  };
  return Object.fromEntries(Object.entries(doc).map(restore));
}

/** Without its tag, which is the upgrade's to change. The old registry's name is the new one's alias. */
export function repositoryOf(image: unknown): string {
  return withoutTag(String(image)).replace(/^k8s\.gcr\.io\//, "registry.k8s.io/");
}

/** Why no patch can make this change to the container, which is given in pod form, if none can. */
export function containerObstacle(container: Doc, [field, key]: readonly string[]): string | undefined {
  if (field === "image") return "a patch of the image would pin its version: set imageRepository in kubeadm-config";
  const isProbed = PROBES.some((probe) => String(valueAt(container, probe, "httpGet", "port")) === key);
  return field === "ports" && isProbed ? `kubeadm names port ${key} itself from 1.34, for its probes` : undefined;
}
