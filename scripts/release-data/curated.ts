import { fileURLToPath } from "node:url";
import { z } from "zod";
import {
  badReleaseSchema,
  etcdSeriesSchema,
  networkPluginSchema,
  releaseSchema,
} from "../../src/kube/releases/schema.js";
import { readText } from "../../src/util/read-text.js";
import { parseYaml } from "./website.js";

export const CURATED_FILE = fileURLToPath(new URL("curated.yml", import.meta.url));

/** Strict, so that a misspelt key cannot drop a fact. */
function entries<Shape extends z.ZodRawShape>({ shape }: z.ZodObject<Shape>) {
  return z.array(z.strictObject({ ...shape, source: z.string().trim().min(1) })).default([]);
}

const curatedSchema = z.strictObject({
  minors: entries(releaseSchema),
  unlockedGates: entries(z.object({ gates: z.array(z.string()) })),
  badReleases: entries(badReleaseSchema),
  etcd: entries(etcdSeriesSchema),
  networkPlugins: entries(networkPluginSchema),
});

export type Curated = z.output<typeof curatedSchema>;

export function readCurated(path: string): Curated {
  return parseYaml(path, readText(path), curatedSchema);
}
