import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { Inventory } from "../../ansible/inventory/types.js";
import { isPlainMap } from "../../util/collections.js";
import { InputError, messageOf } from "../../util/errors.js";
import { maskText } from "../../util/mask.js";
import { decodeText, MAX_FILE_BYTES, readText } from "../../util/read-text.js";
import type { Prepared } from "../prepare.js";
import type { PlanRequest } from "../request.js";
import { turnsOf } from "../schedule-types.js";
import { PLAN_FORMAT, type Plan } from "../types.js";
import { editDigests, hostDigests, variableDigests } from "./changes.js";
import { copyCluster } from "./copy.js";
import type { ClusterCopy } from "./copy-schema.js";
import { type Choices, savedPlanSchema } from "./schema.js";

export interface SavedPlan {
  plan: Plan;
  choices: Choices;
  /** Absent if the API was down. */
  copy?: ClusterCopy;
}

const MAKE_ANOTHER = "Make a new one with `kuberoll plan --to VERSION --out FILE`.";

/** A file travels further than a terminal's output, so it has no diffs, and of hooks only their names as written. */
function withoutContents({ plan, schedule }: Prepared, secrets: readonly string[]): Plan {
  const slots = schedule.flatMap(turnsOf).flatMap((turn) => turn.slots.filter(({ pending }) => pending));
  return {
    ...plan,
    findings: plan.findings.map((finding) => ({ ...finding, diff: undefined })),
    steps: plan.steps.map((step, at) => {
      if (!step.hook) return { ...step, diff: undefined };
      const { host, play, version, hook } = step;
      return { host, step: step.step, name: maskText(slots[at]?.task.name ?? "", secrets), play, version, hook };
    }),
  };
}

export function savedPlanOf(
  prepared: Prepared,
  inventory: Inventory,
  request: PlanRequest,
  sources: Pick<Choices, "inventory" | "patches">,
): SavedPlan {
  const { to = "", limit, accept = [], flags, edits } = request;
  const { plan } = prepared;
  return {
    plan: withoutContents(prepared, inventory.secrets()),
    choices: {
      to: plan.path.at(-1) ?? to,
      limit,
      accept: [...accept],
      ...flags,
      keepEdits: edits?.keepEdits ?? false,
      ...sources,
      digests: {
        edits: editDigests(plan),
        hosts: hostDigests(plan, inventory, flags),
        variables: variableDigests(plan, inventory),
      },
    },
    copy: copyCluster(prepared, inventory),
  };
}

/** Indented, but with each item of a list on one line, so that a step or a pod is one line to read or to diff. */
function layOut(value: unknown, indent: string): string {
  const inner = `${indent}  `;
  if (Array.isArray(value) && typeof value[0] === "object")
    return `[\n${value.map((item) => inner + JSON.stringify(item)).join(",\n")}\n${indent}]`;
  const fields = isPlainMap(value) ? Object.entries(value).filter(([, item]) => item !== undefined) : [];
  if (fields.length === 0) return JSON.stringify(value);
  return `{\n${fields.map(([key, item]) => `${inner}${JSON.stringify(key)}: ${layOut(item, inner)}`).join(",\n")}\n${indent}}`;
}

/** The file is whole, or as it was before. */
export function writeSavedPlan(path: string, { plan, choices, copy }: SavedPlan): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a regular file");
    try {
      writeFileSync(draft, `${layOut({ ...plan, choices, copy }, "")}\n`, { flush: true });
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (cause) {
    throw new InputError(`${path}: the plan cannot be written: ${messageOf(cause).replace(/, \w+ '.*$/, "")}`, {
      fix: "Give --out a file in a folder that exists and that you can write to.",
      cause,
    });
  }
}

function isLargeFile(path: string): boolean {
  try {
    return statSync(path).size > MAX_FILE_BYTES;
  } catch {
    // readText explains it.
    return false;
  }
}

function readJson(path: string): unknown {
  try {
    // A large cluster's copy is over the limit that suits hand-written files.
    return JSON.parse(isLargeFile(path) ? decodeText(readFileSync(path), path) : readText(path));
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    const why = cause instanceof SyntaxError ? "it is not JSON, or it is cut short" : messageOf(cause);
    throw new InputError(`${path}: not a saved plan: ${why}`, { fix: MAKE_ANOTHER, cause });
  }
}

export function readSavedPlan(path: string): SavedPlan {
  const data = readJson(path);
  if (!isPlainMap(data) || typeof data.format !== "number")
    throw new InputError(`${path}: not a plan that kuberoll saved`, { fix: MAKE_ANOTHER });
  if (data.format > PLAN_FORMAT) {
    throw new InputError(`${path}: has format ${data.format}, and this kuberoll reads up to ${PLAN_FORMAT}`, {
      fix: "Use the kuberoll that saved it, or make a new plan with this one.",
    });
  }
  if (data.steps && !data.choices)
    throw new InputError(`${path}: holds what \`plan --json\` prints, which is not enough to run`, {
      fix: MAKE_ANOTHER,
    });
  const parsed = savedPlanSchema.safeParse(data);
  if (!parsed.success) {
    throw new InputError(`${path}: the saved plan is damaged`, {
      details: parsed.error.issues.slice(0, 5).map((issue) => `${issue.path.join(".")}: ${issue.message}`),
      fix: MAKE_ANOTHER,
    });
  }
  const { choices, copy, ...plan } = parsed.data;
  return { plan, choices, copy };
}
