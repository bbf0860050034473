import { fileURLToPath } from "node:url";
import { z } from "zod";
import { isPlainMap } from "../../util/collections.js";
import { InputError, messageOf } from "../../util/errors.js";
import { readText } from "../../util/read-text.js";
import { RELEASE_DATA_FORMAT, type ReleaseData, releaseDataSchema } from "./schema.js";

export const BUILT_IN_FILE = fileURLToPath(new URL("release-data.json", import.meta.url));

const fix = "Give --release-data the release-data.json of a newer kuberoll, or one made by `npm run release-data`.";

let builtIn: ReleaseData | undefined;

export function builtInReleases(): ReleaseData {
  builtIn ??= loadReleases(BUILT_IN_FILE);
  return builtIn;
}

function parseJson(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    // The rest of the parser's message quotes the file, which may be a wrong one that holds secrets.
    const position = messageOf(cause).match(/ at position (\d+)/)?.[1];
    const line = position ? `:${text.slice(0, Number(position)).split("\n").length}` : "";
    throw new InputError(`${path}${line}: not release data: it is not JSON, or it is cut short`, { fix });
  }
}

export function loadReleases(path: string): ReleaseData {
  const data = parseJson(readText(path), path);
  if (!isPlainMap(data) || typeof data.format !== "number")
    throw new InputError(`${path}: not release data: it has no \`format\``, { fix });
  if (data.format > RELEASE_DATA_FORMAT) {
    throw new InputError(`${path}: has format ${data.format}, and this kuberoll reads up to ${RELEASE_DATA_FORMAT}`, {
      fix: "Update kuberoll.",
    });
  }
  const parsed = releaseDataSchema.safeParse(data);
  if (parsed.success) return parsed.data;
  const details = parsed.error.issues.slice(0, 5).map((issue) => `${z.core.toDotPath(issue.path)}: ${issue.message}`);
  throw new InputError(`${path}: not valid release data`, { details, fix });
}
