import type { HostReader } from "../../host/types.js";
import { ask, type Remote, script } from "./remote.js";

type Findings = Awaited<ReturnType<HostReader["findImages"]>>;

export function parseImage(image: string): { fullName: string; registry: string; manifestUrl: string } {
  const [first = "", ...rest] = image.split("/");
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const registry = hasRegistry ? first : "docker.io";
  let path = hasRegistry ? rest.join("/") : image;
  if (registry === "docker.io" && !path.includes("/")) path = `library/${path}`;
  const [, name, tag = "latest", digest] = path.match(/^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s) ?? [];
  const server = registry === "docker.io" ? "registry-1.docker.io" : registry;
  return {
    fullName: `${registry}/${name}${digest ? `@${digest}` : `:${tag}`}`,
    registry,
    manifestUrl: `https://${server}/v2/${name}/manifests/${digest ?? tag}`,
  };
}

export async function findImages(remote: Remote, images: string[]): Promise<Findings> {
  const args = images
    .map(parseImage)
    .flatMap(({ fullName, registry, manifestUrl }) => [fullName, registry, manifestUrl]);
  const lines = (await ask(remote, "look for images", script("find-images", ...args))).lines("found");
  const answers = new Map(lines.map((line) => line.split(" ") as [string, Findings[string]]));
  return Object.fromEntries(images.map((image, at) => [image, answers.get(String(at)) ?? "unknown"]));
}
