import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { SavedPlan } from "../plan/saved/saved-plan.js";
import { savedPlanSchema } from "../plan/saved/schema.js";
import { PLAN_FORMAT } from "../plan/types.js";
import { isPlainMap } from "../util/collections.js";
import { InputError, messageOf } from "../util/errors.js";
import { decodeText, MAX_FILE_BYTES, readText } from "../util/read-text.js";

const MAKE_ANOTHER = "Make a new one with `kuberoll plan --to VERSION --out FILE`.";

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
