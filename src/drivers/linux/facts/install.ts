import { type InstalledPackages, type InstallFacts, PACKAGE_NAMES } from "../../../host/facts.js";
import { plainVersion } from "../../../util/version.js";
import { type Sections, withoutCredentials } from "../remote.js";
import { keyringExpiry } from "./openpgp.js";

const LEGACY = /(?:apt|yum)\.kubernetes\.io|packages\.cloud\.google\.com|\/kubernetes\/(?:apt|yum)\b|kubernetes-el7/;

export function reportedVersion(found: Sections, name: string): string | undefined {
  return found.lines("versions").find((line) => line.startsWith(`${name} `));
}

export function readPackages(found: Sections): InstalledPackages {
  const packages = found.lines("packages").map((line) => line.split(" "));
  const versions = PACKAGE_NAMES.map((name) => [name, plainVersion(reportedVersion(found, name))]);
  return {
    versions: Object.fromEntries(versions.filter(([, version]) => version !== undefined)),
    install: {
      held: PACKAGE_NAMES.filter((wanted) => packages.some(([name, , hold]) => name === wanted && hold === "held")),
      interrupted: found.has("interrupted") || packages.some(([, , , state]) => state === "broken"),
    },
  };
}

export function readInstall(found: Sections): InstallFacts {
  const [repository] = found.all("repository");
  const url = withoutCredentials(repository?.body.trim() ?? "");
  const keyExpires = keyringExpiry(Buffer.from(found.text("key"), "base64"));
  return {
    kind: found.text("owner") as InstallFacts["kind"],
    ...readPackages(found).install,
    repository: repository && {
      file: repository.subject,
      url,
      legacy: LEGACY.test(url),
      keyExpires: Number.isFinite(keyExpires) ? keyExpires : undefined,
    },
  };
}
