import compare from "semver/functions/compare.js";

/** The `1.33.4` in `v1.33.4`, `1.33.4-1.1`, `v1.33.4+k3s1` or an image's tag. */
export function plainVersion(text: string | undefined): string | undefined {
  const found = text?.match(/(?:^|[^\d.])(\d{1,4})\.(\d{1,4})\.(\d{1,4})/);
  return found?.slice(1).map(Number).join(".");
}

/** The 33 in `1.33.4` or `1.33`. */
export function minorOf(version: string): number {
  return Number(version.split(".")[1]);
}

/** The `1.33` in `1.33.4`. */
export function seriesOf(version: string): string {
  return version.split(".").slice(0, 2).join(".");
}

export function compareVersions(a: string, b: string): number {
  return a === b ? 0 : compare(a, b);
}

/** An unknown version counts as older than any. */
export function isOlder(version: string | undefined, than: string): boolean {
  return version === undefined || compareVersions(version, than) < 0;
}

/** An unknown version is not. */
export function isNewer(version: string | undefined, than: string): boolean {
  return version !== undefined && compareVersions(version, than) > 0;
}

export function oldest(versions: Iterable<string | undefined>): string | undefined {
  return sorted(versions)[0];
}

export function newest(versions: Iterable<string | undefined>): string | undefined {
  return sorted(versions).at(-1);
}

function sorted(versions: Iterable<string | undefined>): string[] {
  return [...new Set(versions)].filter((version) => version !== undefined).sort(compareVersions);
}

export function imageTag(image: string | undefined): string | undefined {
  return image?.split("@")[0]?.match(/:([^:/]+)$/)?.[1];
}

export function imageVersion(image: string | undefined): string | undefined {
  return plainVersion(imageTag(image));
}

export function withoutTag(image: string): string {
  return image.replace(/(:[^:/@]+)?(@.*)?$/, "");
}

export function withTag(image: string, tag: string): string {
  return `${withoutTag(image)}:${tag}`;
}

/** With another version in its tag, whose `v` and revision stay, as `-0` does in etcd's. */
export function withVersion(image: string, version: string): string {
  return withTag(image, (imageTag(image) ?? "v0.0.0").replace(/\d+\.\d+\.\d+/, version));
}
