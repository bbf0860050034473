import { memoize } from "../util/memoize.js";
import type { Node } from "./types.js";

/** By image. `present` is on the host that was asked, which says nothing of the registry. */
export type ImageStates = Record<string, "present" | "available" | "missing" | "unknown">;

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

const fullNameOf = memoize((image) => parseImage(image).fullName);
const caches = new WeakMap<object, Map<string, readonly string[]>>();

/** All the names that the Node lists the image under. A kubelet lists only its largest images, 50 by default. */
export function cachedNames({ status: { images } }: Node, image: string): readonly string[] | undefined {
  if (!images) return undefined;
  const byName =
    caches.get(images) ?? new Map(images.flatMap(({ names }) => names?.map((name) => [name, names] as const) ?? []));
  caches.set(images, byName);
  return byName.get(fullNameOf(image));
}
