import { z } from "zod";
import type { Variables } from "../ansible/inventory/types.js";
import { DRAIN_ACTIONS, type DrainRule } from "../kube/drain/rules.js";
import type { LabelSelector, Requirement } from "../kube/types.js";
import { isPlainMap } from "../util/collections.js";
import { InputError } from "../util/errors.js";

const NAME = "kuberoll_drain_rules";
const KEY = "[A-Za-z0-9][\\w./-]*";
const VALUE = "[\\w.-]*";
const PRESENCE = new RegExp(`^(!?) ?(${KEY})$`);
const EQUALITY = new RegExp(`^(${KEY}) ?(==?|!=) ?(${VALUE})$`);
const SET = new RegExp(`^(${KEY}) (in|notin) ?\\(([\\w., -]+)\\)$`);

function requirementOf(term: string): Requirement | undefined {
  const [, not, bare] = PRESENCE.exec(term) ?? [];
  if (bare) return { key: bare, operator: not ? "DoesNotExist" : "Exists" };
  const [, key, sign = "", list = ""] = EQUALITY.exec(term) ?? SET.exec(term) ?? [];
  if (!key) return undefined;
  return { key, operator: /!|not/.test(sign) ? "NotIn" : "In", values: list.split(",").map((value) => value.trim()) };
}

/** kubectl's `--selector`, or a map of labels, in the API's form. Anything else is left for the schema to refuse. */
function asSelector(given: unknown): unknown {
  if (isPlainMap(given)) return "matchLabels" in given || "matchExpressions" in given ? given : { matchLabels: given };
  if (typeof given !== "string") return given;
  const terms = given.split(/,(?![^(]*\))/).map((term) => requirementOf(term.trim().replace(/\s+/g, " ")));
  if (!terms.every((term) => term !== undefined)) return given;
  const isLabel = ({ key, operator, values }: Requirement): boolean =>
    operator === "In" && values?.length === 1 && terms.filter((term) => term.key === key).length === 1;
  return {
    matchLabels: Object.fromEntries(terms.filter(isLabel).map(({ key, values }) => [key, values?.[0]])),
    matchExpressions: terms.filter((term) => !isLabel(term)),
  };
}

/** YAML makes `yes` a boolean and `1.10` a number, and neither can be turned back into the label that was meant. */
const label = z.union([z.string(), z.int().transform(String)], "expected text: put it in quotes");
const requirement = z
  .strictObject({
    key: z.string(),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(label).optional(),
  })
  .refine(({ operator, values }) => !operator.endsWith("In") || values?.length, "In and NotIn need values");
const selector: z.ZodType<LabelSelector> = z.strictObject(
  { matchLabels: z.record(z.string(), label).optional(), matchExpressions: z.array(requirement).optional() },
  {
    error: ({ code }) => (code === "invalid_type" ? "expected a label selector, such as app=web,tier!=db" : undefined),
  },
);
const rules = z.array(
  z.strictObject({
    namespace: label.pipe(z.string().regex(/^[a-z0-9-]+$/, "expected the name of one namespace")).optional(),
    selector: z.preprocess(asSelector, selector).optional(),
    action: z.enum(DRAIN_ACTIONS, "expected evict, wait, skip or delete"),
    order: z
      .union(
        [
          z.int(),
          z
            .string()
            .regex(/^-?\d+$/)
            .transform(Number),
        ],
        "expected a whole number",
      )
      .optional(),
  }),
  "expected a list",
);

export function readDrainRules(vars: Variables): DrainRule[] {
  const result = rules.safeParse(vars.get(NAME) ?? []);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const [at, ...fields] = issue?.path ?? [];
  const place = [NAME, ...(at === undefined ? [] : [`rule ${Number(at) + 1}`]), fields.join(".")].filter(Boolean);
  throw new InputError(`${vars.origin(NAME) ?? "inventory"}: ${place.join(", ")}: ${issue?.message}`, {
    fix: "Write it in YAML or JSON, such as [{namespace: shop, selector: app=web, action: wait}]. A rule may also have an order.",
  });
}
