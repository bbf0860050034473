import { z } from "zod";
import { parseShare } from "../../survey/variable-kinds.js";
import { PLAN_FORMAT } from "../types.js";
import { copySchema, versionSchema } from "./copy-schema.js";

const text = z.string();
const names = z.array(text);
const change = z.object({ component: text, from: text.optional(), to: text.optional(), note: text.optional() });
const count = z.number().min(0);

const finding = z.looseObject({
  id: text,
  severity: z.enum(["blocker", "warning", "info"]),
  subject: text,
  message: text,
  fix: text,
  ifAccepted: text.optional(),
  accepted: z.boolean().optional(),
});

/** The built-ins whose plans tell all that they will do, and so can be saved and rehearsed. */
export const REVIEWABLE_PLAYBOOKS = ["upgrade", "reconfigure"] as const;

const choices = z.object({
  to: text,
  /** A built-in's name, or a path with its file's digest. */
  with: z.array(z.object({ playbook: text, digest: text.optional() })).optional(),
  inventory: names,
  limit: text.optional(),
  accept: names,
  maxUnavailable: text.refine(parseShare, "expected a count or a share").optional(),
  drainTimeoutMs: z.number().min(0).optional(),
  soakMs: z.number().min(0).optional(),
  scaleUp: names.optional(),
  keepEdits: z.boolean(),
  /** A plan without it was reviewed with a drain at every minor. */
  skipsMinors: z.boolean().optional(),
  patches: z.object({ path: text, digest: text }).optional(),
  /** Digests of what the file must not hold, by which a change is noticed. */
  digests: z.object({
    edits: names,
    /** Of the diffs of the playbook's own steps. */
    diffs: names.optional(),
    hosts: z.array(z.object({ host: text, settings: text, hooks: text })),
    /** By name, each over all the hosts that change. */
    variables: z.record(text, text).optional(),
  }),
});
export type Choices = z.infer<typeof choices>;

export const savedPlanSchema = z.object({
  format: z.literal(PLAN_FORMAT),
  createdAt: z.iso.datetime(),
  playbook: z.enum(REVIEWABLE_PLAYBOOKS),
  with: names.optional(),
  cluster: z.object({ id: text.optional(), endpoint: text.optional() }),
  path: z.array(versionSchema),
  nodes: z.array(
    z.looseObject({
      host: text,
      node: text,
      role: z.enum(["control-plane", "worker"]),
      changes: z.boolean(),
      versions: z.array(change),
      podsToMove: names,
    }),
  ),
  addons: z.array(change),
  workloads: z
    .array(
      z.object({
        workload: text,
        kind: text,
        ready: count,
        podsMoved: count,
        fewestReady: count,
        downtime: text.optional(),
      }),
    )
    .optional(),
  unavailable: names,
  maxUnavailable: z.number(),
  estimatedSeconds: z.number(),
  leftBehind: z.array(z.object({ host: text, version: text.optional(), reason: text })),
  resumes: z
    .object({ startedAt: text, startedBy: text, stoppedAt: z.array(z.object({ host: text, step: text })) })
    .optional(),
  findings: z.array(finding),
  steps: z.array(
    z.looseObject({
      host: text,
      step: text,
      name: text,
      play: text,
      version: text.optional(),
      hook: text.optional(),
      with: text.optional(),
      estimatedSeconds: count.optional(),
    }),
  ),
  choices,
  copy: copySchema.optional(),
});
