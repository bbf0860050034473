import type { HostReader } from "../../host/types.js";
import { parseImage } from "../../kube/images.js";
import { ask, type Remote, script } from "./remote.js";

type Findings = Awaited<ReturnType<HostReader["findImages"]>>;

export async function findImages(remote: Remote, images: string[]): Promise<Findings> {
  const args = images
    .map(parseImage)
    .flatMap(({ fullName, registry, manifestUrl }) => [fullName, registry, manifestUrl]);
  const lines = (await ask(remote, "look for images", script("find-images", ...args))).lines("found");
  const answers = new Map(lines.map((line) => line.split(" ") as [string, Findings[string]]));
  return Object.fromEntries(images.map((image, at) => [image, answers.get(String(at)) ?? "unknown"]));
}
