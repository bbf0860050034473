import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { documentIn, lineOf, parseDocuments } from "../../kube/yaml.js";
import { isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";

export interface DeclaredPod {
  namespace: string;
  name: string;
  containers: string[];
  /** Whether the kubelet starts a container again after a clean stop. */
  alwaysRestarts: boolean;
  graceSeconds: number;
}

const DEFAULT_GRACE_SECONDS = 30;
const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const NOT_A_NAME = { error: "must be lower-case letters, digits and -" };
const label = z
  .string(NOT_A_NAME)
  .max(63)
  .regex(new RegExp(`^${LABEL}$`), NOT_A_NAME);
const quoted = z.string({ error: "must be text: put it in quotes" });
const port = z.int({ error: "must be a number" });
const needsApi = z.never({ error: "cannot be used: a static pod cannot refer to objects in the API" }).nullish();

const container = z.object({
  name: label,
  image: z.string({ error: "must name an image" }).regex(/^\S+$/, { error: "must name an image" }),
  command: z.array(quoted).nullish(),
  args: z.array(quoted).nullish(),
  env: z
    .array(
      z.object({
        name: quoted,
        value: quoted.nullish(),
        valueFrom: z.object({ secretKeyRef: needsApi, configMapKeyRef: needsApi }).nullish(),
      }),
    )
    .nullish(),
  envFrom: z.array(z.object({ secretRef: needsApi, configMapRef: needsApi })).nullish(),
  ports: z.array(z.object({ containerPort: port, hostPort: port.nullish() })).nullish(),
  volumeMounts: z.array(z.object({ name: quoted, mountPath: quoted })).nullish(),
});

const podSchema = z.object(
  {
    apiVersion: z.literal("v1", { error: "must be v1" }),
    kind: z.literal("Pod", { error: "must be Pod" }),
    metadata: z.object({
      name: z
        .string(NOT_A_NAME)
        .max(253)
        .regex(new RegExp(`^${LABEL}(\\.${LABEL})*$`), NOT_A_NAME),
      namespace: label.nullish(),
      labels: z.record(z.string(), quoted.nullable()).nullish(),
      annotations: z.record(z.string(), quoted.nullable()).nullish(),
    }),
    spec: z.object({
      containers: z.array(container, { error: "must be a list" }).min(1, { error: "must not be empty" }),
      initContainers: z.array(container).nullish(),
      volumes: z.array(z.object({ name: label, secret: needsApi, configMap: needsApi })).nullish(),
      serviceAccountName: z.literal("", { error: "cannot be used: a static pod has no service account" }).nullish(),
      restartPolicy: z.enum(["Always", "OnFailure", "Never"]).nullish(),
      terminationGracePeriodSeconds: z.int().nullish(),
    }),
  },
  { error: "must be a map" },
);

/** Enough to tell which pod a file on a host declares, however wrong the rest is. */
const outlineSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
  spec: z
    .object({
      containers: z.array(z.object({ name: z.string() })),
      restartPolicy: z.string().nullish(),
      terminationGracePeriodSeconds: z.number().nullish(),
    })
    .catch({ containers: [] }),
});

/** Refuses the mistakes for which a kubelet would drop the pod, saying so only in its own log. */
export function validateManifest(text: string, shownAs: string): DeclaredPod {
  const [document, ...others] = parseDocuments(text, shownAs);
  if (others.length > 0)
    throw new InputError(`${shownAs}:${lineOf(text, 1, [])}: a second YAML document begins here`, {
      fix: "Give each pod a file of its own.",
    });
  const refusal = (path: (string | number)[], problem: string): InputError =>
    new InputError(`${shownAs}:${lineOf(text, 0, path)}: ${path.join(".") || "the manifest"} ${problem}`, {
      fix: "Make it a valid static Pod.",
    });
  const parsed = podSchema.safeParse(document, { error: () => "is missing, or has the wrong type or value" });
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw refusal(issue?.path.map(String) ?? [], issue?.message ?? "is not a Pod");
  }

  const { spec } = parsed.data;
  const names = new Set<string>();
  for (const list of ["initContainers", "containers"] as const) {
    for (const [at, { name, volumeMounts }] of (spec[list] ?? []).entries()) {
      if (names.has(name)) throw refusal(["spec", list, at, "name"], `repeats ${name}`);
      names.add(name);
      const lost =
        volumeMounts?.findIndex((mount) => !spec.volumes?.some((volume) => volume.name === mount.name)) ?? -1;
      if (lost >= 0) throw refusal(["spec", list, at, "volumeMounts", lost], "names no volume of this pod");
    }
  }
  return podOf(parsed.data);
}

/** Undefined when the file is not a Pod at all. */
export function declaredPod(text: string): DeclaredPod | undefined {
  const outline = outlineSchema.safeParse(documentIn(text)).data;
  return outline && podOf(outline);
}

export function podKey({ namespace, name }: DeclaredPod): string {
  return `${namespace}/${name}`;
}

/** True when the files differ only in comments, layout or spelled-out defaults, so the pod may keep its hash. */
export function declareTheSame(a: string, b: string): boolean {
  return isDeepStrictEqual(withoutDefaults(documentIn(a)), withoutDefaults(documentIn(b)));
}

const DEFAULTS = new Map<string, unknown>([
  ["namespace", "default"],
  ["restartPolicy", "Always"],
  ["dnsPolicy", "ClusterFirst"],
  ["terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS],
  ["hostNetwork", false],
  ["readOnly", false],
  ["protocol", "TCP"],
  ["scheme", "HTTP"],
]);

function withoutDefaults(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 0 ? undefined : value.map(withoutDefaults);
  if (!isPlainMap(value)) return value ?? undefined;
  const defaultOf = (key: string): unknown => {
    if (key !== "imagePullPolicy") return DEFAULTS.get(key);
    return /:latest$|(^|\/)[^:@/]+$/.test(String(value.image)) ? "Always" : "IfNotPresent";
  };
  const kept = Object.entries(value)
    .map(([key, item]): [string, unknown] => [key, withoutDefaults(item)])
    .filter(([key, item]) => item !== undefined && item !== defaultOf(key));
  return kept.length === 0 ? undefined : Object.fromEntries(kept);
}

function podOf({ metadata, spec }: z.infer<typeof outlineSchema>): DeclaredPod {
  return {
    namespace: metadata.namespace || "default",
    name: metadata.name,
    containers: spec.containers.map(({ name }) => name),
    alwaysRestarts: (spec.restartPolicy ?? "Always") === "Always",
    graceSeconds: spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
  };
}
