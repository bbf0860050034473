import { parse } from "yaml";
import { z } from "zod";
import type { Release } from "../../src/kube/releases/schema.js";
import { messageOf } from "../../src/util/errors.js";
import { minorOf, newest } from "../../src/util/version.js";
import type { Repository } from "./repository.js";

export type Dates = Pick<Release, "releaseDate" | "endOfLife" | "newestPatch">;

export interface Gates {
  /** By gate, the first minor that knows it. */
  added: Map<string, number>;
  /** By gate, the first minor that does not know it. */
  removed: Map<string, number>;
  locked: Map<string, { minor: number; value: boolean }>;
}

const minor = z
  .string()
  .regex(/^1\.\d+/)
  .transform(minorOf);

const branch = z.object({
  release: minor,
  releaseDate: z.string().optional(),
  endOfLifeDate: z.string(),
  finalPatchRelease: z.string().optional(),
  previousPatches: z.array(z.object({ release: z.string() })).default([]),
});

const gatePage = z.object({
  title: z.string(),
  removed: z.boolean().optional(),
  stages: z.array(
    z.object({
      stage: z.string(),
      defaultValue: z.boolean().nullish(),
      locked: z.boolean().optional(),
      fromVersion: minor,
      toVersion: minor.optional(),
    }),
  ),
});

export function parseYaml<Schema extends z.ZodType>(path: string, text: string, schema: Schema): z.output<Schema> {
  try {
    return schema.parse(parse(text));
  } catch (error) {
    throw new Error(`${path}: ${error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)}`);
  }
}

export function readSchedule(website: Repository): Map<number, Dates> {
  const list = (path: string, key: string): z.output<typeof branch>[] =>
    parseYaml(path, website.file(path), z.object({ [key]: z.array(branch) }))[key] ?? [];
  const branches = [...list("data/releases/schedule.yaml", "schedules"), ...list("data/releases/eol.yaml", "branches")];
  return new Map(
    branches.map(({ release, releaseDate, endOfLifeDate, finalPatchRelease, previousPatches }) => {
      const newestPatch = newest([`1.${release}.0`, finalPatchRelease, ...previousPatches.map((each) => each.release)]);
      return [release, { releaseDate, endOfLife: endOfLifeDate, newestPatch }];
    }),
  );
}

export function readGates(website: Repository): Gates {
  const gates: Gates = { added: new Map(), removed: new Map(), locked: new Map() };
  const pages = /^content\/en\/docs\/reference\/command-line-tools-reference\/feature-gates\/(?!_?index\.)[^/]+\.md$/;
  for (const [path, text] of website.files(pages)) {
    const { title, removed, stages } = parseYaml(path, text.split(/^---\s*$/m)[1] ?? "", gatePage);
    gates.added.set(title, Math.min(...stages.map(({ fromVersion }) => fromVersion)));
    const last = stages.at(-1)?.toVersion;
    if (removed && last !== undefined) gates.removed.set(title, last + 1);
    // Most pages do not say `locked`. A stable gate is, as a rule.
    const lock = stages.find(({ stage, locked }) => locked ?? stage === "stable");
    if (lock) gates.locked.set(title, { minor: lock.fromVersion, value: lock.defaultValue ?? true });
  }
  return gates;
}

/** By gate, the first minor whose kubeadm does not know it. */
export function readKubeadmGates(website: Repository): Map<string, number> {
  const path = "content/en/docs/reference/setup-tools/kubeadm/kubeadm-init.md";
  const table = website.file(path).match(/^Feature .*\| Removed *\n(.*\|.*\n)+/m)?.[0];
  if (!table) throw website.lacks(`a table of removed feature gates in ${path}`);
  return new Map([...table.matchAll(/^`(\w+)`.*\| *1\.(\d+) *$/gm)].map(([, name = "", at]) => [name, Number(at)]));
}
