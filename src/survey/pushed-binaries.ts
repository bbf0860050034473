import { join } from "node:path";
import type { AdminHost } from "../host/backend.js";
import { PACKAGE_NAMES } from "../host/facts.js";
import type { ReleaseOffer } from "../host/types.js";
import { seriesOf } from "../util/version.js";

const HIGHEST_PATCH = 40;

/** `kuberoll_binary_dir` is laid out as dl.k8s.io's `release` folder is. */
export function pushedFolder(binaryDir: string, version: string, architecture: string): string {
  return join(binaryDir, `v${version}`, "bin", "linux", architecture);
}

export const PUSHED_FILES: readonly string[] = PACKAGE_NAMES.flatMap((name) => [name, `${name}.sha256`]);

export async function findPushedRelease(
  admin: Pick<AdminHost, "exists">,
  binaryDir: string,
  wanted: string,
  architecture: string,
): Promise<ReleaseOffer> {
  const candidates =
    wanted === seriesOf(wanted)
      ? Array.from({ length: HIGHEST_PATCH + 1 }, (_, patch) => `${wanted}.${patch}`)
      : [wanted];
  const versions: string[] = [];
  for (const version of candidates) {
    const folder = pushedFolder(binaryDir, version, architecture);
    const present = await Promise.all(PUSHED_FILES.map((file) => admin.exists(join(folder, file))));
    if (present.every(Boolean)) versions.push(version);
  }
  return { versions, source: pushedFolder(binaryDir, wanted, architecture) };
}
