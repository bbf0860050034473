import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Replaces `from`, which the file must hold exactly once, in the bundle alone. */
export type Edit = [file: string, from: string, to: string];

export function applyEdit(text: string, [file, from, to]: Edit): string {
  const parts = text.split(from);
  if (parts.length !== 2) throw new Error(`${file} holds ${JSON.stringify(from)} ${parts.length - 1} times, not once`);
  return parts.join(to);
}

/** Runs main.ts from a temporary bundle, which is much faster than the loaders of tsx and vitest. */
export async function runBundled(
  args: string[],
  stdio: "inherit" | "pipe",
  edits: readonly Edit[] = [],
): Promise<SpawnSyncReturns<string>> {
  const folder = mkdtempSync(join(tmpdir(), "kuberoll-simulation-"));
  const outfile = join(folder, "main.mjs");
  const load = ({ path }: { path: string }) => {
    const own = edits.filter(([file]) => file === relative(ROOT, path));
    const text = own.reduce(applyEdit, readFileSync(path, "utf8"));
    return {
      contents: text.replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path).href)),
      loader: "ts" as const,
    };
  };
  try {
    await build({
      entryPoints: [join(ROOT, "test/simulation/main.ts")],
      outfile,
      bundle: true,
      platform: "node",
      format: "esm",
      logLevel: "error",
      // Never loaded on the fake.
      external: ["*/linux/backend.js", "zx"],
      banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
      plugins: [{ name: "edits", setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, load) }],
    });
    // Nearly all that a seed allocates dies young.
    const flags = [...process.execArgv.filter((flag) => flag.startsWith("--cpu-prof")), "--max-semi-space-size=64"];
    return spawnSync(process.execPath, [...flags, outfile, ...args], { stdio, encoding: "utf8" });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
